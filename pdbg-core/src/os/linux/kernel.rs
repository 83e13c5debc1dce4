//! Makes a system call past all of pdbg's overrides.

use std::ffi::c_long;

pub(crate) use super::processor::Arguments;

/// The system call, with libc's way of failing.
///
/// # Safety
/// As for the call itself.
#[inline(always)]
pub(crate) unsafe fn call(number: c_long, arguments: Arguments) -> c_long {
    // SAFETY: the caller's promise, and `errno` is the calling thread's.
    unsafe {
        let result = super::processor::system_call(number, arguments);
        if (-4_095..0).contains(&result) {
            *libc::__errno_location() = -result as std::ffi::c_int;
            return -1;
        }
        result
    }
}
