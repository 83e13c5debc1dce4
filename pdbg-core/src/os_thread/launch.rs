//! What the host passed to `pthread_create`, kept until the new thread begins.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::OnceLock;

use libc::pthread_attr_t;

use crate::os::loader;
use crate::os::stack_switch::stack_pointer;

pub(crate) type Routine = unsafe extern "C" fn(*mut c_void) -> *mut c_void;

/// A thread's first function, and its argument.
#[repr(C)]
pub(crate) struct Launch(pub(crate) Option<Routine>, pub(crate) *mut c_void);

/// The bytes that a thread's attributes ask for its stack.
#[derive(Clone, Copy)]
pub(crate) struct StackSize(usize);

impl StackSize {
    /// # Safety
    /// The attributes are null or initialised.
    pub(crate) unsafe fn of(attributes: *const pthread_attr_t) -> Self {
        // SAFETY: the caller's promise, and the defaults are initialised before use.
        unsafe {
            let (mut defaults, mut size) = std::mem::zeroed();
            libc::pthread_attr_init(&raw mut defaults);
            libc::pthread_attr_getstacksize(
                attributes.as_ref().unwrap_or(&defaults),
                &raw mut size,
            );
            libc::pthread_attr_destroy(&raw mut defaults);
            Self(size)
        }
    }

    /// The range that is sure to be in the stack of the calling thread, which has just begun. libc
    /// takes the thread control block, whose address is the thread's handle, and the thread-locals from
    /// the top. Samples need not copy those.
    pub(crate) fn bounds(self) -> Range<usize> {
        const MAX_TCB_BYTES: usize = 8 << 10;
        const MAX_FIRST_FRAMES_BYTES: usize = 2 << 10;
        // SAFETY: `pthread_self` has no preconditions.
        let high = unsafe { libc::pthread_self() } as usize;
        (high + MAX_TCB_BYTES + BYTES_ABOVE_TCB.get().unwrap_or(&0)).saturating_sub(self.0)
            ..high.min(stack_pointer() + MAX_FIRST_FRAMES_BYTES)
    }
}

/// The function that libc calls on each new thread.
static FIRST_FUNCTION: OnceLock<Routine> = OnceLock::new();

// A shared library's program need not export it.
#[cfg(target_env = "musl")]
crate::os::interpose::weak_address!(PDBG_MAIN = "main");

/// Whether a stack ends with the function at `start`. musl has no call frame tables, so nothing leads
/// on from those that it calls.
#[cfg(target_env = "musl")]
pub(crate) fn is_outermost(start: u64) -> bool {
    start == PDBG_MAIN as u64
        || FIRST_FUNCTION.get().is_some_and(|&first| first as usize as u64 == start)
}

/// The size of the thread-locals, where they lie above the thread control block.
static BYTES_ABOVE_TCB: OnceLock<usize> = OnceLock::new();

/// Call this before `main`.
pub(crate) fn prepare(first_function: Routine) {
    FIRST_FUNCTION.get_or_init(|| first_function);
    if cfg!(not(target_arch = "x86_64")) {
        BYTES_ABOVE_TCB.get_or_init(loader::thread_local_bytes);
    }
}

// SAFETY: the host gave the argument to be passed to another thread.
unsafe impl Send for Launch {}
