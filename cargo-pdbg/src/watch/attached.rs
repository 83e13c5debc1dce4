//! `--watch`: the view beside a program that the command runs.

use std::fs::File;
use std::io::{self, IsTerminal, PipeWriter};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use pdbg_report::html::Source;
use tempfile::TempDir;

use super::file::{POLL_INTERVAL, ReportFile};
use super::view::View;
use super::{plain, terminal};
use crate::failure::{Context, Result};
use crate::files::scratch_directory;
use crate::output;

/// What the program gets, unless the user has set it.
pub const SETTINGS: [(&str, &str); 2] = [("PDBG_EVERY", "1s"), ("PDBG_WINDOW", "30s")];

/// It is drawn on standard error, since standard output is the program's.
pub struct LiveView {
    scratch: TempDir,
    source: Option<Source>,
    /// The program's standard input, in place of the keyboard.
    input: Option<PipeWriter>,
}

impl LiveView {
    pub fn new(source: Option<Source>) -> Result<Self> {
        Ok(Self { scratch: scratch_directory()?, source, input: None })
    }

    /// A place for the report, if the user has none.
    pub fn scratch_report(&self) -> PathBuf {
        self.scratch.path().join("report.json")
    }

    fn spool(&self) -> PathBuf {
        self.scratch.path().join("output")
    }

    /// Gives `command` other streams in place of those that are the terminal.
    pub fn take_terminal_from(&mut self, command: &mut Command) -> Result<()> {
        if !terminal::can_show(&io::stderr()) {
            return Ok(());
        }
        let open = || File::options().create(true).append(true).open(self.spool());
        command.stderr(open().context("keep the program's output")?);
        if io::stdout().is_terminal() {
            command.stdout(open().context("keep the program's output")?);
        }
        if io::stdin().is_terminal() {
            let (reader, writer) = io::pipe().context("make a pipe")?;
            command.stdin(reader);
            self.input = Some(writer);
        }
        Ok(())
    }

    fn show(&mut self, report: &Path, has_ended: &dyn Fn() -> bool) -> io::Result<()> {
        let file = ReportFile::new(report);
        if !terminal::can_show(&io::stderr()) {
            return plain::print(file, io::stderr(), has_ended);
        }
        let view = View::new(file, self.source.take(), Some(self.spool()));
        let shown = terminal::show(view, io::stderr, has_ended);
        if !has_ended() {
            output::remark("pdbg: the view is closed, and the program runs on. Ctrl-C ends it.");
            if let Some(mut input) = self.input.take() {
                thread::spawn(move || io::copy(&mut io::stdin(), &mut input));
            }
        }
        let mut spool = File::open(self.spool())?;
        loop {
            // In this order, so that the program's last words are copied too.
            let is_last = has_ended();
            io::copy(&mut spool, &mut io::stderr())?;
            if is_last {
                return shown;
            }
            thread::sleep(POLL_INTERVAL);
        }
    }
}

/// Shows the file `report` in the view, if there is one, while `wait` waits for the program. All that the
/// program wrote is then on the terminal.
pub fn during<R>(view: Option<&mut LiveView>, report: &Path, wait: impl FnOnce() -> R) -> R {
    let Some(view) = view else { return wait() };
    let has_ended = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            if let Err(error) = view.show(report, &|| has_ended.load(SeqCst)) {
                output::remark(&format!("pdbg: cannot show the view: {error}"));
            }
        });
        let result = wait();
        has_ended.store(true, SeqCst);
        result
    })
}
