//! The means of overriding a libc function: exporting ours, and finding the one that it hides.

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// The instruction that jumps to an operand.
macro_rules! jump {
    () => {
        cfg_select! { target_arch = "x86_64" => { "jmp {}" } _ => { "b {}" } }
    };
}

/// Declares a static with the address of a symbol, or zero if nothing defines that.
#[cfg(target_env = "musl")]
macro_rules! weak_address {
    ($static:ident = $symbol:literal) => {
        std::arch::global_asm!(
            concat!(".weakref pdbg_weak_", $symbol, ", ", $symbol),
            concat!(".pushsection .data.rel.ro.", stringify!($static), ", \"aw\", %progbits"),
            ".p2align 3",
            concat!(".globl ", stringify!($static)),
            concat!(".hidden ", stringify!($static)),
            concat!(stringify!($static), ": .quad pdbg_weak_", $symbol),
            ".popsection",
        );
        unsafe extern "C" {
            safe static $static: usize;
        }
    };
}
#[cfg(target_env = "musl")]
pub(crate) use weak_address;

/// What a function that may be called by a pointer begins with. On aarch64 that is `bti c`.
macro_rules! landing_pad {
    () => {
        cfg_select! { target_arch = "aarch64" => { "hint #34" } _ => { "" } }
    };
}

/// Exports each function of the calling module as a weak symbol of the same name. It gives way if
/// the program, or a library that is linked into it, defines that name. A shared library keeps such
/// symbols to itself.
macro_rules! export_weakly {
    ($($name:ident)+) => {
        $($crate::os::interpose::export_weakly!(@ $name, $crate::os::interpose::jump!(),);)+

        /// Has the linker take this module's code, which nothing calls by name.
        #[used]
        static IS_LINKED: u8 = 0;
    };
    (@ $name:ident, $jump:expr, $($operands:tt)*) => {
        std::arch::global_asm!(
            concat!(".pushsection .text.", stringify!($name), ", \"ax\", %progbits"),
            concat!(".weak ", stringify!($name)),
            concat!(".type ", stringify!($name), ", %function"),
            ".p2align 4",
            concat!(stringify!($name), ":"),
            ".cfi_startproc",
            $crate::os::interpose::landing_pad!(),
            $jump,
            ".cfi_endproc",
            concat!(".size ", stringify!($name), ", . - ", stringify!($name)),
            ".popsection",
            sym $name,
            $($operands)*
        );
    };
}

/// Exports each function so that the host's calls reach it: weakly, or from the preloaded library as
/// a symbol that the compiler knows of, and so lists among that library's exports.
macro_rules! export_to_host {
    ($($name:ident)+) => {
        cfg_select! {
            feature = "preload" => {
                $(const _: () = {
                    #[unsafe(export_name = stringify!($name))]
                    #[unsafe(naked)]
                    extern "C" fn exported() {
                        std::arch::naked_asm!(".cfi_startproc", $crate::os::interpose::landing_pad!(), $crate::os::interpose::jump!(), ".cfi_endproc", sym $name)
                    }
                };)+
            }
            _ => { $crate::os::interpose::export_weakly!($($name)+); }
        }
    };
}

/// Declares a module `real`, with a [`RealDefinition`] for each overridden function.
///
/// With `next` that is the definition after ours. With `process_wide` it is the one that the rest
/// of the process uses, which differs in a shared library that keeps its own symbol private.
macro_rules! real_definitions {
    ($lookup:ident: $($name:ident $(@ $version:literal)?: $type:ty;)+) => {
        #[expect(non_upper_case_globals, reason = "these have libc's names")]
        pub(crate) mod real {
            use super::*;
            use $crate::os::interpose::{RealDefinition, real_definitions};

            $(pub(crate) static $name: RealDefinition<$type> = {
                let ours = real_definitions!(@$lookup $name);
                let name = concat!(stringify!($name), "\0");
                // SAFETY: libc's function of that name has this type.
                unsafe { RealDefinition::new(name, &[$($version)?], ours) }
            };)+

            /// Looks them all up, which a signal handler or a forked child could not safely do.
            pub(crate) fn find_all() {
                $($name.symbol.find();)+
            }
        }
    };
    (@next $name:ident) => { None };
    (@process_wide $name:ident) => {{
        #[allow(clashing_extern_declarations, reason = "only the address is used")]
        unsafe extern "C" {
            fn $name();
        }
        Some($name as unsafe extern "C" fn())
    }};
}

pub(crate) use {export_to_host, export_weakly, jump, landing_pad, real_definitions};

/// The function of type `F` that one of our overrides passes its calls on to.
pub(crate) struct RealDefinition<F> {
    pub(crate) symbol: Symbol,
    function: PhantomData<F>,
}

/// The part of a [`RealDefinition`] that does not depend on its type.
pub(crate) struct Symbol {
    address: AtomicPtr<c_void>,
    /// It ends with a zero byte.
    name: &'static str,
    /// Tried before the unversioned name, whose next definition is the oldest before glibc
    /// 2.36.
    versions: &'static [&'static CStr],
    /// For a process-wide look-up, the function that this file's own calls reach.
    ours: Option<unsafe extern "C" fn()>,
}

impl<F: Copy> RealDefinition<F> {
    /// # Safety
    /// `name` ends with a zero byte, and `F` is a pointer to the function of that name.
    pub(crate) const unsafe fn new(
        name: &'static str,
        versions: &'static [&'static CStr],
        ours: Option<unsafe extern "C" fn()>,
    ) -> Self {
        let address = AtomicPtr::new(ptr::null_mut());
        Self { symbol: Symbol { address, name, versions, ours }, function: PhantomData }
    }

    /// The function, if it has been found already.
    #[inline(always)]
    pub(crate) fn get(&self) -> Option<F> {
        let address = self.symbol.address.load(Relaxed);
        // SAFETY: the promise of `new`.
        (!address.is_null()).then(|| unsafe { std::mem::transmute_copy(&address) })
    }

    /// The function, looked up now if need be. This is `"C"`, so its caller needs no landing
    /// pad.
    #[inline(never)]
    pub(crate) extern "C" fn resolve(&self) -> F {
        let address = self.symbol.find();
        if address.is_null() {
            std::process::abort();
        }
        // SAFETY: the promise of `new`.
        unsafe { std::mem::transmute_copy(&address) }
    }
}

impl Symbol {
    #[inline(never)]
    pub(crate) fn find(&self) -> *mut c_void {
        if self.address.load(Relaxed).is_null() {
            self.address.store(self.look_up(), Relaxed);
        }
        self.address.load(Relaxed)
    }

    fn look_up(&self) -> *mut c_void {
        let name = self.name.as_ptr().cast();
        // SAFETY: the name is a C string.
        let in_scope = |handle| unsafe { libc::dlsym(handle, name) };
        if let Some(ours) = self.ours {
            let first = in_scope(libc::RTLD_DEFAULT);
            return if first.addr() == ours as usize { in_scope(libc::RTLD_NEXT) } else { first };
        }
        let versioned = self.versions.iter().map(|version| next_of_version(name, version));
        // A library that was loaded after libc has no next definition, but is not the first
        // either.
        let unversioned = [libc::RTLD_NEXT, libc::RTLD_DEFAULT].into_iter().map(in_scope);
        versioned.chain(unversioned).find(|address| !address.is_null()).unwrap_or_default()
    }
}

#[cfg_attr(not(target_env = "gnu"), expect(unused_variables))]
fn next_of_version(name: *const c_char, version: &CStr) -> *mut c_void {
    cfg_select! {
        // SAFETY: both are C strings.
        target_env = "gnu" => { unsafe { libc::dlvsym(libc::RTLD_NEXT, name, version.as_ptr()) } }
        _ => { ptr::null_mut() }
    }
}
