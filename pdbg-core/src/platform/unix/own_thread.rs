//! A thread that std does not know of, so that the host's thread ids stay as they were.

use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;

use super::masks;
use crate::platform;

/// The analysis, and the reader of line tables, need far less than this, even unoptimised.
pub(in crate::platform) const OWN_STACK: usize = 2 << 20;

#[cfg(target_os = "linux")]
pub(in crate::platform) const NAME: &std::ffi::CStr = c"pdbg";

pub(crate) struct OwnThread(
    #[cfg_attr(not(linux_backend), expect(dead_code))] pub(in crate::platform) libc::pthread_t,
);

// SAFETY: any thread may join another.
unsafe impl Send for OwnThread {}

impl OwnThread {
    /// Starts the thread, of which there is one at a time. It has every signal blocked, or it could
    /// take one that the host is waiting for.
    pub(crate) fn spawn(work: fn()) -> Option<Self> {
        static WORK: OnceLock<fn()> = OnceLock::new();
        extern "C" fn run(_: *mut c_void) -> *mut c_void {
            // SAFETY: the name is a short C string.
            #[cfg(target_os = "linux")]
            unsafe {
                libc::prctl(libc::PR_SET_NAME, NAME.as_ptr());
            }
            platform::begin_own_thread();
            WORK.wait()();
            ptr::null_mut()
        }
        WORK.get_or_init(|| work);
        // SAFETY: the attributes are initialised before use and destroyed after it.
        masks::with_blocked(&masks::every_signal(), || unsafe {
            let (mut thread, mut attributes) = std::mem::zeroed();
            libc::pthread_attr_init(&raw mut attributes);
            let is_started = platform::give_own_stack(&mut attributes)
                && libc::pthread_create(&raw mut thread, &attributes, run, ptr::null_mut()) == 0;
            libc::pthread_attr_destroy(&raw mut attributes);
            is_started.then_some(Self(thread))
        })
    }

    /// Waits until the thread has ended, and the kernel no longer counts it.
    #[cfg(linux_backend)]
    pub(crate) fn join(self) {
        // SAFETY: the thread is joinable, and this consumes its one handle.
        unsafe { libc::pthread_join(self.0, ptr::null_mut()) };
        platform::await_own_thread_reaped();
    }
}
