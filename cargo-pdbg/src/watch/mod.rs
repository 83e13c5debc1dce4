//! The live view of a report that `PDBG_EVERY` rewrites.

mod attached;
mod details;
mod draw;
mod file;
mod plain;
mod spool;
mod tables;
mod terminal;
mod view;

use std::io;
use std::path::Path;
use std::process::ExitCode;

use pdbg_report::html::Source;

pub use self::attached::{LiveView, SETTINGS, during};
use self::file::ReportFile;
use self::view::View;
use crate::failure::{Context, Failure, Result};
use crate::signals;

/// `cargo pdbg watch`: follows a file until the user leaves.
pub fn follow(path: &Path, source: Option<Source>) -> Result<ExitCode> {
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return Err(Failure::new(format!(
            "{}: only a regular file can be watched.",
            path.display()
        )));
    }
    let file = ReportFile::new(path);
    if terminal::can_show(&io::stdout()) {
        signals::defer();
        let is_over = || signals::check().is_err();
        terminal::show(View::new(file, source, None), io::stdout, &is_over)
            .context("show the view")?;
    } else {
        plain::print(file, io::stdout(), &|| false).context("write to standard output")?;
    }
    Ok(ExitCode::SUCCESS)
}
