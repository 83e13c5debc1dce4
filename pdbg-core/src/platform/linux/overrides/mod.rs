//! Definitions of libc's functions that the host's calls reach first. Each passes the call on.
//!
//! `pthread_create` shows us every thread from its start. The others keep the host from noticing
//! our thread and our signals, and hand a signal over as soon as the host wants it.

/// Defines, for each symbol, a function that returns its next definition after ours, and a
/// `find_real` that looks them all up. The functions are `"C"`, so that a caller needs no landing pad.
macro_rules! real {
    ($($visibility:vis $name:ident: $type:ty = $symbol:literal $(@ $version:literal)?;)+) => {
        $(#[inline(never)]
        $visibility extern "C" fn $name() -> $type {
            use std::{ffi::c_void, sync::atomic::AtomicPtr};
            static FOUND: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
            let found = super::next_definition(&FOUND, $symbol, None$(.or(Some($version)))?);
            // SAFETY: libc's function of that name has this type.
            unsafe { std::mem::transmute::<*mut c_void, $type>(found) }
        })+

        pub(super) fn find_real() {
            $($name();)+
        }
    };
}

mod actions;
#[cfg(own_heap)]
mod allocator;
mod blocking;
/// Only x86-64 is sampled.
#[cfg(target_arch = "x86_64")]
mod listed_exec;
mod processes;
#[cfg(intercepts)]
mod streams;
mod threads;

use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

pub(super) use actions::real_sigaction;
pub(super) use blocking::{conceal, hand_over, reveal};
#[cfg(wait_hooks)]
pub(super) use threads::{Join, real_pthread_join};
pub(super) use threads::{Launch, StackSize};

fn next_definition(
    found: &AtomicPtr<c_void>,
    symbol: &CStr,
    version: Option<&CStr>,
) -> *mut c_void {
    if found.load(Relaxed).is_null() {
        // A library that was loaded after libc has no next definition, but is not the first either.
        let handles = [libc::RTLD_NEXT, libc::RTLD_DEFAULT].into_iter();
        // SAFETY: the name is a C string.
        let any_version = handles.map(|handle| unsafe { libc::dlsym(handle, symbol.as_ptr()) });
        let mut addresses =
            version.map(|version| next_of_version(symbol, version)).into_iter().chain(any_version);
        let address = addresses.find(|address| !address.is_null());
        found.store(address.unwrap_or_else(|| std::process::abort()), Relaxed);
    }
    found.load(Relaxed)
}

/// Before glibc 2.36, the next definition of a symbol with several versions is the oldest.
fn next_of_version(symbol: &CStr, version: &CStr) -> *mut c_void {
    cfg_select! {
        // SAFETY: both are C strings.
        target_env = "gnu" => { unsafe { libc::dlvsym(libc::RTLD_NEXT, symbol.as_ptr(), version.as_ptr()) } }
        _ => {{
            let _ = (symbol, version);
            std::ptr::null_mut()
        }}
    }
}

/// Looks up libc's definitions, which a signal handler or a forked child could not safely do.
/// Returns whether ours are the ones that the program's calls reach.
pub(super) fn prepare() -> bool {
    #[cfg(own_heap)]
    allocator::prepare();
    actions::find_real();
    blocking::find_real();
    #[cfg(target_arch = "x86_64")]
    listed_exec::find_real();
    processes::find_real();
    #[cfg(intercepts)]
    streams::find_real();
    threads::find_real();
    // SAFETY: this only takes the message of a failed look-up, which the host must not find.
    unsafe { libc::dlerror() };
    threads::real_pthread_create() as *const ()
        != std::hint::black_box(libc::pthread_create as *const ())
}
