//! `cargo pdbg run`: builds and runs a program, and says why if no report comes of it.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::time::SystemTime;
use std::{env, fs};

use crate::arguments::Run;
use crate::cargo::{Build, PROFILE};
use crate::failure::{Doing, Failure, Result};
use crate::package::Route;
use crate::program::Program;
use crate::{output, page, signals};

pub fn setting(name: &str) -> Option<String> {
    let value = env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

pub fn run(arguments: &Run) -> Result<ExitCode> {
    signals::defer();
    let build = Build::plan(&arguments.rest)?;
    if build.route == Route::Absent {
        return Err(Failure::new(
            "the program does not depend on pdbg, so there would be no report. Add pdbg to [dependencies], and `use pdbg as _;` to the program.",
        ));
    }
    // The program reads the variable as it does any other, and runs on if it is bad.
    let source = match page::chosen(&arguments.source)? {
        None if setting("PDBG_SOURCE").is_some() => None,
        None => Some(build.metadata.workspace_root.clone()),
        Some(root) => Some(root.unwrap_or_else(|| "none".into())),
    };
    let program = build.build("the program", true)?.program;
    let mut command = program.command();
    command.envs(source.map(|source| ("PDBG_SOURCE", source)));
    let mut destination = |variable, name| {
        let default = build.metadata.target_directory.join(PROFILE).join(name);
        Destination::new(variable, default, &mut command)
    };
    let json = destination("PDBG_JSON", "report.json");
    let html = arguments.open.then(|| destination("PDBG_HTML", "report.html"));
    let child = command.spawn().doing("run the program")?;
    let (pid, saved) = (child.id(), json.path(child.id()));
    let status = signals::wait(child).doing("wait for the program")?;

    let has_report = json.is_written(pid);
    let is_silent =
        setting("PDBG_REPORT").is_some_and(|detail| detail.eq_ignore_ascii_case("none"));
    if has_report && json.asked.is_none() {
        let here = env::current_dir().unwrap_or_default();
        let shown =
            if is_silent { "PDBG_REPORT=none, so the report is only in" } else { "Saved as" };
        output::remark(&format!(
            "{shown} {}",
            saved.strip_prefix(here).unwrap_or(&saved).display()
        ));
    } else if !has_report {
        // A pipe or device shows no sign of a report, and the program itself complains of a bad path.
        let can_tell = fs::metadata(&saved)
            .map_or(saved.parent().is_some_and(Path::is_dir), |file| file.is_file());
        if let Some(why) = why_never(&program).or_else(|| can_tell.then(|| why_not_now(status))) {
            output::remark(&format!("pdbg: no report: {why}"));
            if status.success() && setting("PDBG_BUDGET").is_some() {
                return Err(Failure::new("PDBG_BUDGET was not checked."));
            }
        }
    }
    if let Some(html) = html.filter(|html| html.is_written(pid)) {
        page::open(&html.path(pid));
    }
    Ok(signals::end_as(status))
}

/// Where the program is to write one of its files.
struct Destination {
    /// The user's own setting.
    asked: Option<String>,
    default: PathBuf,
    directory: PathBuf,
    before: Option<SystemTime>,
}

impl Destination {
    fn new(variable: &str, default: PathBuf, command: &mut Command) -> Self {
        let asked = setting(variable);
        if asked.is_none() {
            // So that nothing takes an earlier run's for this one's.
            let _ = fs::remove_file(&default);
            command.env(variable, &default);
        }
        let directory = command.get_current_dir().map(Path::to_owned).unwrap_or_default();
        let unwritten = Self { asked, default, directory, before: None };
        Self { before: written(&unwritten.path(0)), ..unwritten }
    }

    fn path(&self, pid: u32) -> PathBuf {
        let asked = self.asked.as_ref().map(|path| path.replace("{pid}", &pid.to_string()));
        asked.map_or(self.default.clone(), |path| self.directory.join(path))
    }

    fn is_written(&self, pid: u32) -> bool {
        written(&self.path(pid)).is_some_and(|now| Some(now) != self.before)
    }
}

fn written(file: &Path) -> Option<SystemTime> {
    fs::metadata(file).ok().filter(fs::Metadata::is_file)?.modified().ok()
}

/// Why a program that was built with pdbg enabled cannot report, if it cannot.
pub fn why_never(program: &Program) -> Option<String> {
    if setting("PDBG").is_some_and(|mode| mode.eq_ignore_ascii_case("off")) {
        return Some("PDBG=off is set.".to_owned());
    }
    (!program.has_pdbg()).then(|| {
        "the program never names pdbg, so it was not linked. Add `use pdbg as _;` to it, or turn on the feature under which it uses pdbg.".to_owned()
    })
}

fn why_not_now(status: ExitStatus) -> String {
    let cause = match signals::cause_of(status) {
        Some(_) => format!("the program was ended by {status}, which left no time for one"),
        None => "the program ran no exit handlers, as after `_exit` or `exec`".to_owned(),
    };
    format!("{cause}. PDBG_EVERY=1s saves one as it runs.")
}
