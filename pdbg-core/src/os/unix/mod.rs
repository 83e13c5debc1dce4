//! What both back ends do on any Unix, to keep out of the host's way.

pub(crate) mod dispositions;
pub(crate) mod inherited;
pub(crate) mod loaded;
pub(crate) mod masks;
pub(crate) mod outlet;
mod own_thread;

pub use inherited::note_inherited;
pub use outlet::Outlet;

pub(crate) use own_thread::{OWN_STACK_BYTES, OWN_THREAD_NAME, OwnThread};

/// Has these called at every `fork`. Each must be safe in a signal handler.
pub(crate) fn on_fork(
    before: Option<unsafe extern "C" fn()>,
    in_parent: Option<unsafe extern "C" fn()>,
    in_child: extern "C" fn(),
) {
    // SAFETY: the functions live as long as the process.
    unsafe { libc::pthread_atfork(before, in_parent, Some(in_child)) };
}

/// Runs `work` with every signal held back, but for those that a fault raises.
pub(crate) fn uninterrupted<R>(work: impl FnOnce() -> R) -> R {
    masks::with_blocked(&masks::every_interruption(), work)
}

/// Whether the program has rights that whoever started it lacks, as by a set-user-ID bit.
pub fn is_privileged() -> bool {
    cfg_select! {
        // SAFETY: `getauxval` has no preconditions.
        target_os = "linux" => { unsafe { libc::getauxval(libc::AT_SECURE) != 0 } }
        // SAFETY: none of these has any.
        _ => { unsafe { libc::getuid() != libc::geteuid() || libc::getgid() != libc::getegid() } }
    }
}
