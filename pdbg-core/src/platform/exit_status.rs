//! Lets a budget turn a successful exit into a failure.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

static STATUS: OnceLock<fn() -> u8> = OnceLock::new();
/// The process that is judged, or zero.
static PROCESS: AtomicU32 = AtomicU32::new(0);

/// Has `status` called when the process exits, after the last report. Unless it is zero, it replaces
/// a successful exit status. Only glibc tells what the status was, so elsewhere it replaces any.
pub fn judge_exit(status: fn() -> u8) {
    STATUS.get_or_init(|| status);
    PROCESS.store(std::process::id(), Relaxed);
    super::watch_exit();
}

/// A forked child has no report to be judged by.
pub(super) fn leave_to_parent() {
    PROCESS.store(0, Relaxed);
}

/// The status to exit with in place of `status`, if there is one.
pub(super) fn amended(status: Option<c_int>) -> Option<c_int> {
    let (judge, process) = (STATUS.get()?, PROCESS.load(Relaxed));
    // Once pdbg is quiet it may not ask which process this is.
    let is_judged = process != 0 && super::process_id().is_none_or(|id| id == process);
    let failure = is_judged.then(judge).filter(|&failure| failure != 0)?;
    // The parent sees only the low byte.
    status.is_none_or(|status| status as u8 == 0).then_some(failure.into())
}
