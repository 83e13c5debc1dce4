//! Thin wrappers of the system's calls. Nothing here knows whether a recording is under way.
//!
//! `linux` and `portable` have the same functions, as have `unix` and `not_unix`.

#[cfg(linux_backend)]
pub(crate) mod interpose;
#[cfg(linux_backend)]
mod linux;
#[cfg(not(unix))]
mod not_unix;
#[cfg(not(linux_backend))]
mod portable;
pub(crate) mod quiet;
mod thread_name;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::io::Write;

pub(crate) use crate::errno::keep_errno;
#[cfg(linux_backend)]
pub(crate) use linux::*;
#[cfg(not(unix))]
pub use not_unix::*;
#[cfg(not(linux_backend))]
pub(crate) use portable::*;
pub(crate) use quiet::permit;
pub(crate) use thread_name::ThreadName;
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub(crate) use windows::loaded;

/// The descriptor of standard error.
pub const STDERR: i32 = 2;

/// The id of the calling process, unless pdbg has gone quiet. In a copy of the process it is zero.
#[inline(never)]
pub(crate) fn process_id() -> Option<u32> {
    permit().map(|_permit| if is_copy() { 0 } else { std::process::id() })
}

/// Writes to standard error, and gives up quietly if it cannot. It does not take std's
/// lock, which a host thread may hold.
#[inline(never)]
pub fn write_stderr(parts: &[&[u8]]) {
    if let Some(_permit) = permit()
        && let Ok(mut stderr) = Outlet::inherited(STDERR)
    {
        let _ = parts.iter().try_for_each(|part| stderr.write_all(part));
    }
}

/// A reading of the CPU's cycle counter.
#[derive(Clone, Copy)]
pub(crate) struct Cycles(pub(crate) u64);

/// How often a thread has left its core.
#[derive(Clone, Copy, Default)]
pub(crate) struct ContextSwitches {
    pub(crate) voluntary: u64,
    pub(crate) involuntary: u64,
}

/// Has the loader call a `fn()` before `main`, ahead of the program's own constructors.
#[macro_export]
macro_rules! before_main {
    ($function:expr) => {
        const _: () = {
            extern "C" fn run() {
                let function: fn() = $function;
                function();
            }

            #[used]
            #[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
            #[cfg_attr(windows, unsafe(link_section = ".CRT$XCT"))]
            #[cfg_attr(
                all(unix, not(target_vendor = "apple")),
                unsafe(link_section = ".init_array.00101")
            )]
            static RUN: extern "C" fn() = run;
        };
    };
}
