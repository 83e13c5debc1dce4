//! Chooses the variables that a process takes its settings from.

use std::env::var_os;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process;

use pdbg_report::settings::{PATH_VARIABLES, RECORD_VARIABLE, RUN_VARIABLE, Settings};

/// Whoever starts a privileged program must not get to read or write files with its rights.
pub(super) fn linked_settings(mut complain: fn(&str)) -> Settings {
    let get = move |variable: &str| {
        let value = var_os(variable)?;
        if PATH_VARIABLES.contains(&variable) && pdbg_core::is_privileged() {
            complain(&format!("{variable} is ignored, since this program has special rights."));
            return None;
        }
        Some(value).filter(|value| !is_file_of_another_process(variable, value))
    };
    Settings::read(&get, process::id(), &mut complain)
}

/// Whether a process has only inherited the `path` that `cargo pdbg run` gave its program.
fn is_file_of_another_process(variable: &str, path: &OsStr) -> bool {
    let Some(command) = var_os(RUN_VARIABLE) else { return false };
    let parent = cfg_select! {
        unix => { Some(std::os::unix::process::parent_id().to_string()) }
        _ => { None::<String> }
    };
    var_os(format!("{RUN_VARIABLE}_{variable}")).as_deref() == Some(path)
        && parent.is_some_and(|parent| command != *parent)
}

/// The library is in every process that a recorded script runs, and the script may set `PDBG_JSON`
/// or `PDBG_BUDGET` for one of them that links pdbg. So the library writes only into the command's
/// directory, and leaves all text and complaints to the command.
pub(super) fn preloaded_settings() -> Option<Settings> {
    let directory = PathBuf::from(var_os(RECORD_VARIABLE)?);
    let get = |variable: &str| match variable {
        "PDBG_JSON" => Some(directory.join("{pid}.json").into()),
        "PDBG_REPORT" => Some("none".into()),
        _ if PATH_VARIABLES.contains(&variable) => {
            var_os(variable).filter(|path| Path::new(path).starts_with(&directory))
        }
        _ => var_os(variable),
    };
    let is_wanted = directory.is_dir() && !pdbg_core::is_privileged();
    is_wanted.then(|| Settings::read(&get, process::id(), &mut |_| ()))
}
