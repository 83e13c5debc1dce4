//! The program or library that an address is in, and how to keep pdbg's own in the process.

use std::ffi::c_void;

/// The program or library that pdbg is in.
pub(crate) fn own_object() -> libc::Dl_info {
    object_of(own_object as *const c_void)
}

/// What the loader knows of an address: the program or library that it is in, and any name that
/// this exports for it.
pub(crate) fn object_of(address: *const c_void) -> libc::Dl_info {
    // SAFETY: the struct is plain data, which `dladdr` fills in or leaves zeroed.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address, &raw mut info);
        info
    }
}

/// If pdbg is in a shared library, keeps that loaded: our thread and handlers run its code.
pub(crate) fn pin_own_object() {
    /// Holds even if the host closes the library too often. Not every Unix has it.
    const FOR_EVER: i32 = cfg_select! {
        target_os = "linux" => { libc::RTLD_NODELETE }
        _ => { 0 }
    };
    let (name, flags) = (own_object().dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | FOR_EVER);
    // SAFETY: the name is the loader's own, and nothing new is loaded. The handle is never closed.
    unsafe {
        if !name.is_null() && libc::dlopen(name, flags).is_null() {
            // The host must not find the message of this failure.
            libc::dlerror();
        }
    }
}
