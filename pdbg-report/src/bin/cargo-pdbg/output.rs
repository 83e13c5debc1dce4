//! Where results, remarks and progress go.

use std::env;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::path::Path;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use pdbg_report::text::escape;

use crate::failure::{Doing, Result};

/// Writes one line on standard error, if anybody is reading it.
pub fn remark(line: &str) {
    let _ = writeln!(io::stderr(), "{}", escape(line));
}

/// Writes to `path`, or else to standard output. `content` is told whether it may use styles.
pub fn write(
    path: Option<&Path>,
    content: impl FnOnce(&mut dyn Write, bool) -> io::Result<()>,
) -> Result<()> {
    let fill = |out: &mut dyn Write, styled| {
        let mut out = BufWriter::new(out);
        content(&mut out, styled).and_then(|()| out.flush())
    };
    if let Some(path) = path {
        return replace(path, |file| fill(file, false))
            .doing(format_args!("write {}", path.display()));
    }
    let is_plain = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || env::var_os("TERM").is_some_and(|term| term == "dumb");
    match fill(&mut io::stdout().lock(), !is_plain && io::stdout().is_terminal()) {
        // As under `| head`. The verdict stands.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.doing("write to standard output"),
    }
}

/// Replaces a file in one step, so that a failure loses nothing. A link or device is written through.
fn replace(path: &Path, content: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let old = fs::symlink_metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return content(&mut File::create(path)?);
    }
    let directory = path.parent().unwrap_or(path);
    // Not `tempfile_in`, whose files only their owner can read.
    let mut file = tempfile::Builder::new().make_in(directory, |path| File::create_new(path))?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    content(file.as_file_mut())?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

/// One line that shows only on a terminal, and goes when it is dropped.
pub fn progress() -> ProgressBar {
    let style =
        ProgressStyle::with_template("{elapsed:>4}  {wide_msg}").expect("the template is valid");
    let line = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
    // Seldom, since drawing takes a core from the program that is being timed.
    if !line.is_hidden() {
        line.enable_steady_tick(Duration::from_secs(1));
    }
    line
}
