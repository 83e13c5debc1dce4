//! The portable back end's `ending`: the last report is made at an exit, or on Ctrl-C. The host's other
//! threads run on meanwhile.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::ffi::{c_int, c_void};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::os::{self, POLL};
use crate::run::last_report;
use crate::state::{self, exit_status, report_stage};
use crate::thread;

/// A thread will end the process as the interruption would have, once the report is out.
static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);
/// Far longer than that takes.
const DYING_TIME: Duration = Duration::from_secs(1);

/// Has the last report made, and the budget judged, when the process exits.
pub(crate) fn watch_exit() {
    unsafe extern "C" {
        safe fn atexit(callback: extern "C" fn()) -> c_int;
        fn fflush(stream: *mut c_void) -> c_int;
        safe fn _exit(status: c_int) -> !;
    }
    extern "C" fn at_exit() {
        if let Some(failure) = before_exit(None) {
            // SAFETY: null stands for every stream.
            unsafe { fflush(std::ptr::null_mut()) };
            _exit(failure)
        }
    }
    extern "C" fn in_child() {
        state::stop();
        thread::ignore();
        exit_status::leave_to_parent();
        os::quiet::begin();
        IS_INTERRUPTED.store(false, Relaxed);
    }
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        #[cfg(any(unix, windows))]
        os::loaded::pin_own_object();
        os::on_fork(None, None, in_child);
        // Where there is no C library, there is nothing that would start a recording either.
        if cfg!(any(unix, windows)) {
            atexit(at_exit);
        }
        #[cfg(windows)]
        {
            windows::watch_exit_process(before_exit);
            windows::watch_programs_exit(at_exit);
        }
    });
}

/// Has the last report made when the process is interrupted. There must be a collector to make it.
pub(crate) fn watch_interruptions() {
    #[cfg(unix)]
    unix::watch_signals(when_interrupted);
    #[cfg(windows)]
    windows::watch_console(when_interrupted);
}

/// Returns the status to exit with in place of `status`, if there is one.
fn before_exit(status: Option<c_int>) -> Option<c_int> {
    #[cfg(windows)]
    {
        static HAS_BEEN_CALLED: AtomicBool = AtomicBool::new(false);
        let is_too_late = windows::has_killed_other_threads();
        if HAS_BEEN_CALLED.swap(true, Relaxed) && is_too_late {
            return None;
        }
        // A thread that was killed may have had a lock that the report needs.
        if is_too_late && report_stage::is_due() {
            state::fail("Windows ended the program's threads before the report could be made");
        }
    }
    await_last_report();
    // Without pdbg the process would be dead by now, and this exit would not have happened.
    if IS_INTERRUPTED.load(Relaxed) {
        std::thread::sleep(DYING_TIME);
    }
    exit_status::amended(status)
}

/// Safe in a signal handler.
fn when_interrupted() {
    if report_stage::is_due() {
        IS_INTERRUPTED.store(true, Relaxed);
        await_last_report();
    }
}

fn await_last_report() {
    /// A lock of the host's allocator could hold the report up for ever.
    const REPORT_TIMEOUT: Duration = Duration::from_secs(5);
    if report_stage::is_due() {
        last_report::request();
        let began = Instant::now();
        while !report_stage::is_over() {
            if began.elapsed() > REPORT_TIMEOUT {
                state::fail("the report was not ready after 5 seconds");
            }
            std::thread::sleep(POLL);
        }
    }
}
