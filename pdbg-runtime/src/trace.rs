//! Streams the trace to a file of its own while the program runs, so that it takes no memory.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use pdbg_core::Outlet;
use pdbg_report::export::chrome::Trace;
use pdbg_report::{OutputTarget, Report, Timeline};

use super::files;

/// The largest trace, of about 600,000 calls. Viewers still open one of this size.
const MAX_TRACE_MIB: usize = 64;
const FLUSH_BYTES: usize = 256 << 10;

pub(super) struct TraceSpool {
    trace: Trace,
    /// Holds the first `spooled` bytes. It is open only while it is written: the host may close or
    /// reuse any descriptor.
    spool: PathBuf,
    spooled: usize,
    /// The latest end of anything in it.
    reached_ns: u64,
    /// Why nothing more is added.
    stopped: Option<String>,
}

impl TraceSpool {
    pub(super) fn new(path: &Path) -> Self {
        let spool = match OutputTarget::of(path) {
            OutputTarget::Replaceable(file) => files::scratch_path(&file, "part"),
            _ => files::scratch_path(&std::env::temp_dir().join("pdbg"), "part"),
        };
        Self { trace: Trace::default(), spool, spooled: 0, reached_ns: 0, stopped: None }
    }

    /// Adds `detail`, and says whether there is room for more.
    pub(super) fn add(&mut self, detail: &Timeline) -> bool {
        if self.stopped.is_some() {
            return false;
        }
        self.trace.add(detail, 0);
        for slices in [&detail.calls, &detail.holds] {
            for slice in slices {
                self.reached_ns = self.reached_ns.max(slice.end_ns);
            }
        }
        for wait in &detail.waits {
            self.reached_ns = self.reached_ns.max(wait.end_ns);
        }
        if self.spooled + self.trace.pending().len() >= MAX_TRACE_MIB << 20 {
            self.stopped = Some(format!("it has reached its limit of {MAX_TRACE_MIB} MiB"));
        } else if self.trace.pending().len() >= FLUSH_BYTES
            && let Err(error) = self.flush()
        {
            self.stopped = Some(format!("{:?} could not be written: {error}", self.spool));
        }
        self.stopped.is_none()
    }

    fn flush(&mut self) -> io::Result<()> {
        let file = if self.spooled == 0 {
            files::create_anew(&self.spool)?
        } else {
            File::options().append(true).open(&self.spool)?
        };
        Outlet::file(file).write_all(self.trace.pending().as_bytes())?;
        self.spooled += self.trace.pending().len();
        self.trace.clear_pending();
        Ok(())
    }

    /// Writes a whole trace: all that has been added, and then `rest`. It can go on afterwards.
    pub(super) fn write(
        &self,
        rest: &Timeline,
        report: &Report,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        if self.spooled > 0 {
            let mut spooled = File::open(&self.spool)?.take(self.spooled as u64);
            if io::copy(&mut spooled, out)? < self.spooled as u64 {
                return Err(io::Error::other(format!("{:?} has been cut short", self.spool)));
            }
        }
        let mut trace = self.trace.clone();
        trace.add(rest, 0);
        if let Some(remark) = self.remark() {
            trace.add(&report.timeline, self.reached_ns + 1);
            trace.add_marker(self.reached_ns, &remark);
        }
        out.write_all(trace.finish(report).as_bytes())
    }

    /// What to tell the user, if the trace is not whole.
    pub(super) fn remark(&self) -> Option<String> {
        let (why, seconds) = (self.stopped.as_ref()?, self.reached_ns as f64 / 1e9);
        Some(format!(
            "PDBG_TRACE has only the longest calls and waits after {seconds:.1} s: {why}."
        ))
    }
}

impl Drop for TraceSpool {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.spool);
    }
}
