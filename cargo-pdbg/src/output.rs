//! Where results, remarks and progress go.

use std::env;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use pdbg_report::OutputTarget;
use pdbg_report::text::escape;

use crate::environment::is_set_to;
use crate::failure::{Context, Result};

/// How long standard error may stay full, where there is a limit.
static MAX_STALL: Mutex<Option<Duration>> = Mutex::new(None);

/// From now on the command stands in for a program. Whoever waits for that may never read its standard
/// error, so the command gives up on a full one as the recorder does.
pub fn limit_stalls() {
    *MAX_STALL.lock().expect("no holder panics") = Some(Duration::from_secs(2));
}

/// Writes one line on standard error, if anybody is reading it.
pub fn remark(line: &str) {
    write_stderr(format!("{}\n", escape(line)).as_bytes());
}

/// Writes on standard error, if anybody is reading it.
pub fn write_stderr(text: &[u8]) {
    /// A pipe that has any room takes this much without blocking. POSIX allows no less.
    const MIN_PIPE_BUF: usize = 512;
    let mut limit = MAX_STALL.lock().expect("no holder panics");
    if limit.is_none() || io::stderr().is_terminal() {
        return drop(io::stderr().write_all(text));
    }
    for part in text.chunks(MIN_PIPE_BUF) {
        if !limit.is_none_or(stderr_has_room_within) || io::stderr().write_all(part).is_err() {
            *limit = Some(Duration::ZERO);
            return;
        }
    }
}

#[cfg_attr(not(unix), expect(unused_variables))]
fn stderr_has_room_within(time: Duration) -> bool {
    cfg_select! {
        unix => {{
            use rustix::event::{PollFd, PollFlags, poll};

            let (stderr, time) = (io::stderr(), time.try_into().ok());
            let wait = || poll(&mut [PollFd::new(&stderr, PollFlags::OUT)], time.as_ref());
            rustix::io::retry_on_intr(wait) != Ok(0)
        }}
        _ => { true }
    }
}

/// Says where a report is that the user gave no path for.
pub fn remark_saved(report: &Path) {
    let is_silent = is_set_to("PDBG_REPORT", "none");
    let shown = if is_silent { "PDBG_REPORT=none, so the report is only in" } else { "Saved as" };
    let here = env::current_dir().unwrap_or_default();
    remark(&format!("{shown} {}", report.strip_prefix(here).unwrap_or(report).display()));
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
    let result = match path {
        Some(path) => write_file(path, |file| fill(file, false)),
        None => fill(&mut io::stdout().lock(), may_style()),
    };
    match (result, path) {
        // As under `| head`. The verdict stands.
        (Err(error), _) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        (result, Some(path)) => result.context(format_args!("write {}", path.display())),
        (result, None) => result.context("write to standard output"),
    }
}

fn may_style() -> bool {
    let is_plain = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || env::var_os("TERM").is_some_and(|term| term == "dumb");
    !is_plain && io::stdout().is_terminal()
}

/// Only a regular file is replaced. Anything else keeps what it holds, and gets `content` after that.
fn write_file(path: &Path, content: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    match OutputTarget::of(path) {
        #[cfg(unix)]
        OutputTarget::Descriptor(number) => content(&mut inherited(number)?),
        OutputTarget::Replaceable(file) => replace(&file, content),
        _ => content(&mut File::options().append(true).open(path)?),
    }
}

/// A copy of a descriptor that the command was started with. It shares the position that the shell's
/// other writes go by, as the file opened anew would not.
#[cfg(unix)]
fn inherited(number: i32) -> io::Result<File> {
    use rustix::io::{Errno, FdFlags, fcntl_getfd};

    fs::symlink_metadata(format!("/dev/fd/{number}"))
        .or_else(|_| fs::symlink_metadata(format!("/proc/self/fd/{number}")))?;
    #[expect(unsafe_code, reason = "std has no safe way to name a descriptor by its number")]
    // SAFETY: it is open, as was just seen, and no other thread of the command closes descriptors.
    let descriptor = unsafe { std::os::fd::BorrowedFd::borrow_raw(number) };
    // One that closes on `exec` is the command's own, and not what the user meant.
    if fcntl_getfd(descriptor)?.contains(FdFlags::CLOEXEC) {
        return Err(Errno::BADF.into());
    }
    descriptor.try_clone_to_owned().map(File::from)
}

/// Replaces a file in one step, so that a failure loses nothing.
fn replace(path: &Path, content: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    let directory = path.parent().unwrap_or(path);
    // Not `tempfile_in`, whose files only their owner can read.
    let mut file = match tempfile::Builder::new().make_in(directory, |path| File::create_new(path))
    {
        // The file may be ours though its directory is not.
        Err(error) if error.kind() == ErrorKind::PermissionDenied && old.is_some() => {
            return content(&mut File::create(path)?);
        }
        made => made?,
    };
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
