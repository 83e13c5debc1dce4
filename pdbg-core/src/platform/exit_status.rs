//! Lets a budget turn a successful exit into a failure.

use std::ffi::c_int;
use std::sync::OnceLock;

struct Judge {
    process: u32,
    status: fn() -> u8,
}

static JUDGE: OnceLock<Judge> = OnceLock::new();

/// Has `status` called when the process exits, and unless it is zero, has it replace a successful
/// exit status. Only glibc tells what the status was, so elsewhere it replaces any.
///
/// Exit handlers run last to first, so call this before [`start`](crate::start).
pub fn judge_exit(status: fn() -> u8) {
    JUDGE.get_or_init(|| {
        watch();
        Judge { process: std::process::id(), status }
    });
}

fn failure() -> Option<c_int> {
    // A forked child inherits the handler, and has no report.
    let judge = JUDGE.get().filter(|judge| judge.process == std::process::id())?;
    Some((judge.status)().into()).filter(|&status| status != 0)
}

#[cfg(all(linux_backend, target_env = "gnu"))]
fn watch() {
    use std::ffi::c_void;

    unsafe extern "C" {
        safe fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void)
        -> c_int;
    }
    extern "C" fn amend(status: c_int, _: *mut c_void) {
        // The parent sees only the low byte.
        if let Some(failure) = failure().filter(|_| status as u8 == 0) {
            // SAFETY: glibc lets a handler exit anew. It runs the other handlers, and flushes.
            unsafe { libc::exit(failure) }
        }
    }
    // Unloading a library does not take its `on_exit` handlers back.
    super::linux::pin_library();
    on_exit(amend, std::ptr::null_mut());
}

#[cfg(not(all(linux_backend, target_env = "gnu")))]
fn watch() {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> c_int;
        fn fflush(stream: *mut std::ffi::c_void) -> c_int;
        safe fn _exit(status: c_int) -> !;
    }
    extern "C" fn amend() {
        if let Some(failure) = failure() {
            // SAFETY: null stands for every stream.
            unsafe { fflush(std::ptr::null_mut()) };
            _exit(failure)
        }
    }
    if cfg!(any(unix, windows)) {
        atexit(amend);
    }
}
