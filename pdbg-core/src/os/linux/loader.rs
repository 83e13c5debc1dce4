//! Asks the dynamic loader which file an address is in, and where pdbg itself is.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::OnceLock;

use super::process::auxiliary_value;
use crate::os::unix::loaded::{object_of, own_object, pin_own_object};

/// How pdbg came to be in the process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Linkage {
    /// It is linked into the program.
    Program,
    /// It is linked into one of the program's shared libraries.
    Library,
    /// It is a library of its own, which `LD_PRELOAD` has put before all others. The host has another
    /// copy of std, or none.
    Preloaded,
}

/// Set once, before `main`.
static LINKAGE: OnceLock<Linkage> = OnceLock::new();
/// The addresses of the preloaded library. They are kept, since asking the loader takes its lock.
static PRELOADED: OnceLock<Range<usize>> = OnceLock::new();

/// Until `pin_library` this is `Library`, which allows the least.
pub(crate) fn linkage() -> Linkage {
    LINKAGE.get().copied().unwrap_or(Linkage::Library)
}

/// Whether a thread's first look at pdbg's thread-locals can call `malloc`.
pub(crate) fn has_lazy_thread_locals() -> bool {
    linkage() == Linkage::Library
}

pub(crate) fn is_preloaded() -> bool {
    cfg!(feature = "preload") && linkage() == Linkage::Preloaded
}

pub(crate) fn is_in_preloaded_library(address: usize) -> bool {
    is_preloaded() && PRELOADED.get().is_some_and(|library| library.contains(&address))
}

/// Call this first, from the preloaded library. It returns false if that must stay idle: the program
/// has overrides of its own, as one that links pdbg does, or has a sanitiser's.
#[cfg(feature = "preload")]
pub fn claim_preloaded_process() -> bool {
    let _errno = crate::errno::keep_errno();
    // SAFETY: the name is a C string.
    let find = |name: &std::ffi::CStr| unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    let is_first = object_of(find(c"pthread_create")).dli_fbase == own_object().dli_fbase;
    let has_sanitizer = !find(c"__sanitizer_set_report_path").is_null();
    // SAFETY: this only takes the message of a failed look-up, which the host must not find.
    unsafe { libc::dlerror() };
    // Linkers put a file's writable data, such as this static, after its code.
    PRELOADED.get_or_init(|| own_object().dli_fbase.addr()..(&raw const PRELOADED).addr());
    is_first && !has_sanitizer && LINKAGE.set(Linkage::Preloaded).is_ok()
}

/// The most that the thread-locals of the objects that are loaded now take, with their padding.
pub(crate) fn thread_local_bytes() -> usize {
    unsafe extern "C" fn add(object: *mut libc::dl_phdr_info, _: usize, sum: *mut c_void) -> i32 {
        // SAFETY: the loader passes an object's headers, and the pointer that it was given below.
        unsafe {
            let all = std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
            for segment in all.iter().filter(|segment| segment.p_type == libc::PT_TLS) {
                *sum.cast::<usize>() += (segment.p_memsz + 2 * segment.p_align) as usize;
            }
        }
        0
    }
    let mut sum = 0_usize;
    // SAFETY: the pointer outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut sum).cast()) };
    sum
}

/// Finds out whether pdbg is in a shared library, and keeps that loaded if so.
pub(crate) fn pin_library() {
    let program = object_of(auxiliary_value(libc::AT_PHDR) as *const c_void);
    let in_program = own_object().dli_fbase == program.dli_fbase;
    if !in_program {
        pin_own_object();
    }
    LINKAGE.get_or_init(|| if in_program { Linkage::Program } else { Linkage::Library });
}

/// Whether an address is in the code or the statics of the program or library that pdbg is in.
#[inline]
pub(crate) fn is_in_own_image(address: usize) -> bool {
    unsafe extern "C" {
        // Every linker for ELF defines these two.
        static __ehdr_start: u8;
        static _end: u8;
    }
    ((&raw const __ehdr_start).addr()..(&raw const _end).addr()).contains(&address)
}
