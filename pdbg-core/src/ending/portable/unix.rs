//! Takes `SIGINT` and `SIGTERM` where the host has left them to end the process.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use crate::os::{self, dispositions};

static BEFORE_DYING: OnceLock<fn()> = OnceLock::new();

pub(super) fn watch_signals(before_dying: fn()) {
    BEFORE_DYING.get_or_init(|| before_dying);
    // The kernel shields a container's first process from signals that it has no handler for.
    if std::process::id() != 1 {
        for signal in [libc::SIGINT, libc::SIGTERM] {
            dispositions::take(signal, on_fatal);
        }
    }
}

extern "C" fn on_fatal(signal: c_int, _: *mut libc::siginfo_t, _: *mut c_void) {
    let _errno = os::keep_errno();
    // A host's handler may call the one that it replaced. The signal is then the host's to handle.
    if dispositions::is_handled_by(signal, on_fatal) {
        BEFORE_DYING.get().inspect(|before_dying| before_dying());
        dispositions::die_of(signal);
    }
}
