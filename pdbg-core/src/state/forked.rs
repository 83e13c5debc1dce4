//! The state of a forked child, which is *dormant* until its first probe, wait or new thread.
//!
//! Until then it makes no system call of pdbg's, so a child that only calls `exec` is left alone.

use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};
use std::time::Duration;

use crate::os;

/// The longest that a probe waits for another thread to start the recording.
const MAX_WAKING_MILLIS: u32 = 50;

/// While the process is dormant, the `fn()` that starts its own recording.
static RESUME: AtomicPtr<fn()> = AtomicPtr::new(ptr::null_mut());
/// The dormant process. A child of `vfork` or a raw `clone` has its memory, and is another.
static PROCESS: AtomicU32 = AtomicU32::new(0);
/// A thread may be starting the recording.
static IS_WAKING: AtomicBool = AtomicBool::new(false);
static DEPTH: AtomicU32 = AtomicU32::new(0);
static HAS_NEW_STDERR: AtomicBool = AtomicBool::new(false);

/// Makes the calling process dormant. Safe in a signal handler.
pub(crate) fn lie_dormant(resume: &'static fn()) {
    inherit();
    // Pairs with the swap in `wake`.
    RESUME.store(ptr::from_ref(resume).cast_mut(), Release);
}

/// The caller is the child of a dormant process. Safe in a signal handler.
pub(crate) fn inherit() {
    PROCESS.store(std::process::id(), Relaxed);
}

#[inline(always)]
pub(crate) fn is_dormant() -> bool {
    !RESUME.load(Acquire).is_null()
}

/// A dormant process is about to forbid system calls, and so will never be recorded.
pub(crate) fn cancel() {
    RESUME.store(ptr::null_mut(), Relaxed);
}

/// Starts to record the process if it is dormant.
#[inline(always)]
pub(crate) fn resume() {
    if is_dormant() {
        wake();
    }
}

/// The same, but if another thread is doing that, waits until the process `is_recording`. Two can come at
/// once where the starts of threads are not seen.
#[inline(always)]
pub(crate) fn resume_together(is_recording: fn() -> bool) {
    resume();
    if IS_WAKING.load(Acquire) {
        await_waker(is_recording);
    }
}

#[cold]
#[inline(never)]
fn wake() {
    if PROCESS.load(Relaxed) != std::process::id() {
        return;
    }
    // The swap publishes this to whoever finds the process no longer dormant.
    IS_WAKING.store(true, Relaxed);
    // SAFETY: only null and `&'static fn()` are ever stored.
    if let Some(resume) = unsafe { RESUME.swap(ptr::null_mut(), AcqRel).as_ref() } {
        resume();
        IS_WAKING.store(false, Release);
    }
}

#[cold]
#[inline(never)]
fn await_waker(is_recording: fn() -> bool) {
    let _errno = os::keep_errno();
    for _ in (0..MAX_WAKING_MILLIS).take_while(|_| IS_WAKING.load(Acquire) && !is_recording()) {
        os::wait_while(&AtomicU32::new(0), 0, Duration::from_millis(1));
    }
    if !is_recording() {
        IS_WAKING.store(false, Relaxed);
    }
}

/// How many forks lie between the program's first process and this one, of those that were recorded.
pub fn depth() -> u32 {
    DEPTH.load(Relaxed)
}

pub(crate) fn deepen() {
    DEPTH.fetch_add(1, Relaxed);
}

/// A dormant process has put another file in the place of its standard error.
pub(crate) fn note_new_stderr() {
    HAS_NEW_STDERR.store(true, Relaxed);
}

pub(crate) fn take_new_stderr() -> bool {
    HAS_NEW_STDERR.swap(false, Relaxed)
}
