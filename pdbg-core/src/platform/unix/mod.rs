//! What both back ends do on any Unix, to keep out of the host's way.

pub(super) mod masks;
mod outlet;
mod own_stack;

use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;

pub use outlet::Outlet;
pub(crate) use own_stack::on_own_stack;

const OWN_STACK: usize = 2 << 20;

/// Starts a thread that std does not know of, so that the host's thread ids stay as they were.
/// It has every signal blocked, or it could take one that the host is waiting for.
pub(crate) fn spawn_own_thread(work: fn()) -> bool {
    static WORK: OnceLock<fn()> = OnceLock::new();
    extern "C" fn run(_: *mut c_void) -> *mut c_void {
        // SAFETY: the name is a short C string.
        #[cfg(target_os = "linux")]
        unsafe {
            libc::prctl(libc::PR_SET_NAME, c"pdbg".as_ptr());
        }
        WORK.wait()();
        ptr::null_mut()
    }
    WORK.get_or_init(|| work);
    // SAFETY: the attributes are initialised before use and destroyed after it.
    masks::with_blocked(&masks::every_signal(), || unsafe {
        let (mut thread, mut attributes) = std::mem::zeroed();
        libc::pthread_attr_init(&raw mut attributes);
        libc::pthread_attr_setstacksize(&raw mut attributes, OWN_STACK);
        libc::pthread_attr_setdetachstate(&raw mut attributes, libc::PTHREAD_CREATE_DETACHED);
        let status =
            libc::pthread_create(&raw mut thread, &raw const attributes, run, ptr::null_mut());
        libc::pthread_attr_destroy(&raw mut attributes);
        status == 0
    })
}

/// Has the child of every `fork` call `in_child`, which must be safe in a signal handler.
pub(super) fn on_fork(in_child: extern "C" fn()) {
    // SAFETY: the function lives as long as the process.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

/// Runs `work`, during which the calling thread will not be stopped to wait for the last report.
/// It may then hold a lock that the report needs.
pub fn uninterrupted<R>(work: impl FnOnce() -> R) -> R {
    masks::with_blocked(&masks::set_of(&[libc::SIGINT, libc::SIGTERM]), work)
}
