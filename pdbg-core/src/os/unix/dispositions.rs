//! Signal dispositions. pdbg takes a signal only while the host leaves it at its default.

use std::ffi::{c_int, c_void};
use std::ptr;

use crate::os::masks;

#[cfg(libc_overrides)]
crate::os::interpose::real_definitions! {
    next:
    sigaction: unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;
}

pub(crate) type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// libc's `sigaction`, and not our override of it.
#[inline(never)]
pub(crate) fn exchange_action(signal: c_int, new: Option<&libc::sigaction>) -> libc::sigaction {
    let real = cfg_select! {
        libc_overrides => { real::sigaction.resolve() }
        _ => { libc::sigaction }
    };
    // SAFETY: the struct is plain data, and both pointers outlive the call.
    unsafe {
        let mut old = std::mem::zeroed();
        real(signal, new.map_or(ptr::null(), ptr::from_ref), &raw mut old);
        old
    }
}

pub(crate) fn default_action() -> libc::sigaction {
    // SAFETY: all zeroes are `SIG_DFL`, with no flags and an empty mask.
    unsafe { std::mem::zeroed() }
}

/// Installs `handler` if `signal` has its default action, and returns whether it had.
pub(crate) fn take(signal: c_int, handler: Handler) -> bool {
    let free = exchange_action(signal, None).sa_sigaction == libc::SIG_DFL;
    if free {
        install(signal, handler);
    }
    free
}

#[inline(never)]
pub(crate) fn install(signal: c_int, handler: Handler) {
    let mut action = default_action();
    action.sa_sigaction = handler as usize;
    // The frame of a signal may not fit on a coroutine's stack.
    action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
    // Another handler on top of ours could overflow the alternate stack.
    action.sa_mask = masks::every_signal();
    #[cfg(linux_backend)]
    masks::add_hold_signal(&mut action.sa_mask);
    exchange_action(signal, Some(&action));
}

#[inline(never)]
pub(crate) fn is_handled_by(signal: c_int, handler: Handler) -> bool {
    exchange_action(signal, None).sa_sigaction == handler as usize
}

/// Restores the default action of `signal`, unless the host has replaced `handler`.
#[inline(never)]
pub(crate) fn give_back(signal: c_int, handler: Handler) {
    if is_handled_by(signal, handler) {
        exchange_action(signal, Some(&default_action()));
    }
}

/// Restores the default action of `signal`, and raises it.
#[inline(never)]
pub(crate) fn die_of(signal: c_int) {
    exchange_action(signal, Some(&default_action()));
    masks::change(libc::SIG_UNBLOCK, Some(&masks::set_of(&[signal])));
    // SAFETY: `raise` has no preconditions.
    unsafe { libc::raise(signal) };
}
