//! Preserves the host's `errno`, or on Windows its last error, across pdbg's own system calls.

cfg_select! {
    unix => {
        /// Puts `errno` back when dropped.
        pub(crate) struct KeptErrno(*mut std::ffi::c_int, std::ffi::c_int);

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
    }
    windows => {
        #[link(name = "kernel32")]
        unsafe extern "system" {
            safe fn GetLastError() -> u32;
            safe fn SetLastError(error: u32);
        }

        /// Puts the last error back when dropped.
        pub(crate) struct KeptErrno(u32);

        #[inline]
        pub(crate) fn keep_errno() -> KeptErrno {
            KeptErrno(GetLastError())
        }

        impl Drop for KeptErrno {
            #[inline]
            fn drop(&mut self) {
                SetLastError(self.0);
            }
        }
    }
    _ => {
        pub(crate) struct KeptErrno;

        pub(crate) fn keep_errno() -> KeptErrno {
            KeptErrno
        }
    }
}
