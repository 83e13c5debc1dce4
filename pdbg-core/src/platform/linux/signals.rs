//! Signal dispositions and masks. pdbg takes a signal only while the host leaves it at its default.

use std::ffi::{c_int, c_void};
use std::ptr;

pub(super) type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// libc's `sigaction`, and not our override of it.
pub(super) fn exchange_action(signal: c_int, new: Option<&libc::sigaction>) -> libc::sigaction {
    let real = cfg_select! {
        libc_overrides => { super::overrides::real_sigaction() }
        _ => { libc::sigaction }
    };
    // SAFETY: the struct is plain data, and both pointers outlive the call.
    unsafe {
        let mut old = std::mem::zeroed();
        real(signal, new.map_or(ptr::null(), ptr::from_ref), &raw mut old);
        old
    }
}

pub(super) fn default_action() -> libc::sigaction {
    // SAFETY: all zeroes are `SIG_DFL`, with no flags and an empty mask.
    unsafe { std::mem::zeroed() }
}

/// Installs `handler` if `signal` has its default action, and says whether it had.
pub(super) fn take(signal: c_int, handler: Handler) -> bool {
    let free = exchange_action(signal, None).sa_sigaction == libc::SIG_DFL;
    if free {
        let mut action = default_action();
        action.sa_sigaction = handler as usize;
        // The frame of a signal may not fit on a coroutine's stack, so use the thread's alternate
        // one where std has set that up.
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
        // A host's handler on top of ours could overflow that small stack.
        action.sa_mask = every_signal();
        exchange_action(signal, Some(&action));
    }
    free
}

pub(super) fn is_handled_by(signal: c_int, handler: Handler) -> bool {
    exchange_action(signal, None).sa_sigaction == handler as usize
}

/// Restores the default action of `signal`, unless the host has replaced `handler`.
pub(super) fn give_back(signal: c_int, handler: Handler) {
    if is_handled_by(signal, handler) {
        exchange_action(signal, Some(&default_action()));
    }
}

fn every_signal() -> libc::sigset_t {
    // SAFETY: the set is plain data, which the call fills in.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigfillset(&raw mut set);
        set
    }
}

pub(super) fn only(signal: c_int) -> libc::sigset_t {
    // SAFETY: the set is plain data, and all zeroes are the empty set.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigaddset(&raw mut set, signal);
        set
    }
}

pub(super) fn contains(set: &libc::sigset_t, signal: c_int) -> bool {
    // SAFETY: the set is a valid one.
    unsafe { libc::sigismember(set, signal) == 1 }
}

/// Changes the calling thread's mask, past our override. Returns the mask as it was.
pub(super) fn change_mask(how: c_int, set: Option<&libc::sigset_t>) -> libc::sigset_t {
    let real = cfg_select! {
        libc_overrides => { super::overrides::real_pthread_sigmask() }
        _ => { libc::pthread_sigmask }
    };
    // SAFETY: the set is plain data, and both pointers outlive the call.
    unsafe {
        let mut old = std::mem::zeroed();
        real(how, set.map_or(ptr::null(), ptr::from_ref), &raw mut old);
        old
    }
}

pub(super) fn with_all_blocked<R>(work: impl FnOnce() -> R) -> R {
    let old = change_mask(libc::SIG_SETMASK, Some(&every_signal()));
    let result = work();
    change_mask(libc::SIG_SETMASK, Some(&old));
    result
}
