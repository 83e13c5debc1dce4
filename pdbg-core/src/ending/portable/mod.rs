//! The portable back end's `ending`: the last report is made in an `atexit` handler.

use std::ffi::{c_int, c_void};
use std::sync::Once;
use std::time::{Duration, Instant};

use crate::os::{self, POLL};
use crate::run::last_report;
use crate::state::{self, exit_status, report_stage};
use crate::thread;

/// Has the last report made, and the budget judged, when the process exits.
pub(crate) fn watch_exit() {
    unsafe extern "C" {
        safe fn atexit(callback: extern "C" fn()) -> c_int;
        fn fflush(stream: *mut c_void) -> c_int;
        safe fn _exit(status: c_int) -> !;
    }
    extern "C" fn at_exit() {
        await_last_report();
        if let Some(failure) = exit_status::amended(None) {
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
    }
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        os::on_fork(None, None, in_child);
        // Where there is no C library, there is nothing that would start a recording either.
        if cfg!(any(unix, windows)) {
            atexit(at_exit);
        }
    });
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
