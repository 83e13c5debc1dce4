//! Gets the report out however the process ends, and lets it end as it would have.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::time::Duration;

use super::dispositions;
use crate::platform::unix::masks;
use crate::run;

/// `SIGABRT` is how a panic ends under `panic = "abort"`.
pub(super) const FATAL: [c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGABRT];
/// Shorter than at exit, since the interrupted thread may hold a lock of the allocator's.
const SIGNAL_PATIENCE: Duration = Duration::from_secs(2);

/// The signal that the process is dying of, or zero.
static DYING_OF: AtomicI32 = AtomicI32::new(0);

pub(super) fn watch_exit() {
    extern "C" fn at_exit() {
        let _errno = super::keep_errno();
        run::end(crate::platform::EXIT_PATIENCE);
        // The host's other threads ran on while the report was made. One of them has reached an
        // exit that the signal would have forestalled.
        match DYING_OF.load(SeqCst) {
            0 => {}
            signal => die_of(signal),
        }
    }
    // SAFETY: the function lives as long as the process.
    unsafe { libc::atexit(at_exit) };
}

pub(super) fn take_signal(signal: c_int) {
    // The kernel shields a container's first process from signals that it has no handler for.
    if std::process::id() != 1 {
        dispositions::take(signal, on_fatal);
    }
}

pub(super) fn give_back_signals() {
    DYING_OF.store(0, SeqCst);
    FATAL.into_iter().for_each(|signal| dispositions::give_back(signal, on_fatal));
}

/// It does not return to the host, which would see its system call interrupted.
pub(super) extern "C" fn on_fatal(signal: c_int, _: *mut libc::siginfo_t, _: *mut c_void) {
    let _errno = super::keep_errno();
    // A host's handler may call the one that it replaced. The signal is then the host's business.
    if !dispositions::is_handled_by(signal, on_fatal) {
        return;
    }
    report_before(signal);
    die_of(signal);
}

/// The caller is about to raise `signal`. Does what our handler would, so that it need not run.
#[cfg(libc_overrides)]
pub(super) fn forestall(signal: c_int) {
    if dispositions::is_handled_by(signal, on_fatal) {
        masks::with_blocked(&masks::every_signal(), || report_before(signal));
        dispositions::give_back(signal, on_fatal);
    }
}

fn report_before(signal: c_int) {
    if run::is_own_process() {
        DYING_OF.store(signal, SeqCst);
        run::end(SIGNAL_PATIENCE);
    }
}

fn die_of(signal: c_int) {
    dispositions::exchange_action(signal, Some(&dispositions::default_action()));
    masks::change(libc::SIG_UNBLOCK, Some(&masks::set_of(&[signal])));
    // SAFETY: `raise` has no preconditions.
    unsafe { libc::raise(signal) };
}
