//! What the commands that write a page share: where its source comes from, and showing it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use pdbg_report::html::{self, Source};

use crate::arguments::SourceOptions;
use crate::failure::{Failure, Result};
use crate::output;
use crate::run::setting;

/// An opener that fails does so at once. A browser that works may never end.
const PATIENCE: Duration = Duration::from_secs(2);

/// The directory that the options name, or else `PDBG_SOURCE`, or else `default`.
pub fn root(
    options: &SourceOptions,
    default: impl FnOnce() -> Option<PathBuf>,
) -> Result<Option<PathBuf>> {
    let (name, directory) = match (&options.directory, setting("PDBG_SOURCE")) {
        _ if options.no_source => return Ok(None),
        (Some(directory), _) => ("--source", directory.clone()),
        (None, Some(value)) if value.eq_ignore_ascii_case("none") => return Ok(None),
        (None, Some(value)) => ("PDBG_SOURCE", value.into()),
        (None, None) => return Ok(default()),
    };
    let found = directory.canonicalize().ok().filter(|found| found.is_dir());
    let fault = || Failure::new(format!("{name}: {} is not a directory.", directory.display()));
    found.map(Some).ok_or_else(fault)
}

/// The source for a page of the report that is `saved` in a file, or of runs that are made now.
pub fn source(options: &SourceOptions, saved: Option<&Path>) -> Result<Option<Source>> {
    let as_of = saved.and_then(|file| fs::metadata(file).ok()?.modified().ok());
    Ok(root(options, html::workspace)?.map(|root| Source { root, as_of }))
}

/// Shows a page in the user's browser, or says why not.
pub fn open(page: &Path) {
    let system = cfg_select! {
        target_os = "macos" => { "open" }
        windows => { "explorer" }
        _ => { "xdg-open" }
    };
    let opener = setting("BROWSER").unwrap_or_else(|| system.to_owned());
    let shown = page.display();
    output::remark(&match start(&opener, page) {
        Ok(()) => format!("Opened {shown}"),
        Err(error) => format!(
            "pdbg: `{opener}` could not open the page: {error}. Set BROWSER, or open {shown} yourself."
        ),
    });
}

fn start(opener: &str, page: &Path) -> io::Result<()> {
    let mut command = Command::new(opener);
    // Standard output is the program's, and a pipe must not be kept open by a browser.
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let (mut child, began) = (command.arg(std::path::absolute(page)?).spawn()?, Instant::now());
    while began.elapsed() < PATIENCE {
        match child.try_wait()? {
            // Explorer reports failure whatever happened.
            Some(status) if status.success() || cfg!(windows) => break,
            Some(status) => return Err(io::Error::other(status.to_string())),
            None => thread::sleep(Duration::from_millis(20)),
        }
    }
    Ok(())
}
