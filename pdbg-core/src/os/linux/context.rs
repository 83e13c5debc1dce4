//! The registers and the mask of the code that a signal interrupted.
//!
//! libc's `ucontext_t` is longer than the kernel's, and overlaps the signal's other data. So this
//! never makes a reference to it, and touches only the fields that the kernel wrote.

use std::ffi::{c_int, c_void};
use std::ptr::NonNull;

use super::own_memory;
use super::processor::{Interrupted, SystemCall};

#[derive(Clone, Copy)]
pub(crate) struct SignalContext(NonNull<libc::ucontext_t>);

impl SignalContext {
    /// # Safety
    /// The pointer is null, or the last argument of a handler that outlives the result.
    pub(crate) unsafe fn new(context: *mut c_void) -> Option<Self> {
        NonNull::new(context.cast()).map(Self)
    }

    /// The kernel's mask is one word.
    fn mask_word(self) -> *mut u64 {
        // SAFETY: the field lies in the kernel's frame.
        unsafe { (&raw mut (*self.0.as_ptr()).uc_sigmask).cast() }
    }

    /// The mask that the handler returns to.
    pub(crate) fn mask(self) -> libc::sigset_t {
        let mut mask = crate::os::masks::set_of(&[]);
        // SAFETY: both are at least one aligned word.
        unsafe { (&raw mut mask).cast::<u64>().write(self.mask_word().read()) };
        mask
    }

    /// Adds `signal` to that mask.
    pub(crate) fn block(self, signal: c_int) {
        // SAFETY: the word is this handler's to change.
        unsafe { *self.mask_word() |= 1 << (signal - 1) };
    }

    pub(crate) fn registers(self) -> Interrupted {
        // SAFETY: the kernel wrote that part.
        unsafe { Interrupted::read(&raw const (*self.0.as_ptr()).uc_mcontext) }
    }

    /// On aarch64 this takes a system call. Unless the caller `may_read`, any code then counts as blocked.
    pub(crate) fn system_call(self, may_read: bool) -> SystemCall {
        self.registers().system_call(if may_read { own_memory::read } else { |_, _| 0 })
    }
}
