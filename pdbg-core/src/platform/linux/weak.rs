//! Overrides that give way where the program, or a library that is linked into it, has its own.

/// Exports each function of the calling module as a weak symbol of the same name.
macro_rules! export_weakly {
    ($($name:ident)+) => {
        $(export_weakly!(@ $name, cfg_select! { target_arch = "x86_64" => { "jmp {}" } _ => { "b {}" } });)+

        /// Has the linker take this module's code, which nothing calls by name.
        #[used]
        static IS_LINKED: u8 = 0;
    };
    (@ $name:ident, $jump:expr) => {
        std::arch::global_asm!(
            concat!(".pushsection .text.", stringify!($name), ", \"ax\", %progbits"),
            concat!(".weak ", stringify!($name)),
            concat!(".type ", stringify!($name), ", %function"),
            ".p2align 4",
            concat!(stringify!($name), ":"),
            ".cfi_startproc",
            $jump,
            ".cfi_endproc",
            concat!(".size ", stringify!($name), ", . - ", stringify!($name)),
            ".popsection",
            sym $name,
        );
    };
}

/// Declares, for each overridden function, a `Hidden` of the same name in a module `hidden`.
#[cfg(libc_overrides)]
macro_rules! hidden_definitions {
    ($($name:ident)+) => {
        #[expect(non_upper_case_globals, reason = "these have libc's names")]
        mod hidden {
            use crate::platform::linux::weak::Hidden;

            $(pub(super) static $name: Hidden = {
                #[allow(clashing_extern_declarations, reason = "only the address is used")]
                unsafe extern "C" {
                    fn $name();
                }
                Hidden::new(concat!(stringify!($name), "\0"), $name)
            };)+

            /// Looks them all up, which a signal handler or a forked child could not safely do.
            pub(super) fn find_all() {
                $($name.find();)+
            }
        }
    };
}

/// The definition that one of ours hides.
#[cfg(libc_overrides)]
pub(super) struct Hidden {
    found: std::sync::atomic::AtomicPtr<std::ffi::c_void>,
    /// It ends with a zero.
    name: &'static str,
    /// What this object's own calls reach.
    reached: unsafe extern "C" fn(),
}

#[cfg(libc_overrides)]
impl Hidden {
    pub(super) const fn new(name: &'static str, reached: unsafe extern "C" fn()) -> Self {
        Self { found: std::sync::atomic::AtomicPtr::new(std::ptr::null_mut()), name, reached }
    }

    pub(super) fn find(&self) {
        let name = self.name.as_ptr().cast();
        // SAFETY: the name is a C string.
        let [first, next] =
            [libc::RTLD_DEFAULT, libc::RTLD_NEXT].map(|h| unsafe { libc::dlsym(h, name) });
        // A shared library keeps the symbol to itself, and must use what the rest of the process does.
        let found = if first.addr() == self.reached as usize { next } else { first };
        self.found.store(found, std::sync::atomic::Ordering::Relaxed);
    }

    /// The function, if it has been found.
    ///
    /// # Safety
    /// `F` is its type.
    #[inline(always)]
    pub(super) unsafe fn get<F: Copy>(&self) -> Option<F> {
        let found = self.found.load(std::sync::atomic::Ordering::Relaxed);
        // SAFETY: the caller's promise.
        (!found.is_null()).then(|| unsafe { std::mem::transmute_copy(&found) })
    }
}
