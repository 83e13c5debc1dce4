//! Preserves the host's `errno` across pdbg's own system calls.

use std::ffi::c_int;

/// Puts `errno` back when dropped.
pub(crate) struct KeptErrno(*mut c_int, c_int);

#[inline]
pub(crate) fn keep_errno() -> KeptErrno {
    // SAFETY: the pointer is to the calling thread's `errno`.
    unsafe {
        let errno = cfg_select! {
            any(target_vendor = "apple", target_os = "freebsd") => { libc::__error() }
            any(target_os = "android", target_os = "netbsd", target_os = "openbsd") => { libc::__errno() }
            any(target_os = "illumos", target_os = "solaris") => { libc::___errno() }
            _ => { libc::__errno_location() }
        };
        KeptErrno(errno, *errno)
    }
}

impl Drop for KeptErrno {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the value cannot leave its thread, whose `errno` this is.
        unsafe { *self.0 = self.1 };
    }
}
