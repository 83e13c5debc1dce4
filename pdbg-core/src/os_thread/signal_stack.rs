//! Gives each sampled thread an alternate signal stack that is known to have room.
//!
//! A sample must not land on a coroutine's stack, nor on an alternate one that its frame does not
//! fit. So where the host has set no stack, or a small one, the thread's side stack is substituted.
//! The host reads back what it set.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use libc::{SS_DISABLE, SS_ONSTACK, stack_t};

use super::spare_stacks::{self, SpareStack};
use crate::os::{keep_errno, kernel, permit, process, stack_switch, threads};
use crate::state;

/// The most that one of pdbg's handlers needs below the kernel's frame, unoptimised.
const HANDLER_STACK_BYTES: usize = 16 << 10;
const NONE: stack_t = stack_t { ss_sp: ptr::null_mut(), ss_flags: SS_DISABLE, ss_size: 0 };

static IS_SAFE_ON_MAIN: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// What the host last set, as far as is known.
    static HOST_STACK: Cell<stack_t> = const { Cell::new(NONE) };
    static HAS_ASKED: Cell<bool> = const { Cell::new(false) };
    static SUBSTITUTE: Cell<Option<&'static SpareStack>> = const { Cell::new(None) };
}

/// The system call, past our override. Returns the stack as it was.
#[inline(never)]
fn exchange(new: Option<&stack_t>) -> Option<stack_t> {
    let (new, mut old) = (new.map_or(ptr::null(), ptr::from_ref), NONE);
    let arguments = [new.expose_provenance(), (&raw mut old).expose_provenance(), 0, 0, 0, 0];
    // SAFETY: both pointers outlive the call, and a new stack is the host's or is never freed.
    let status = unsafe { kernel::call(libc::SYS_sigaltstack, arguments.map(|a| a as _)) };
    (status == 0).then_some(old)
}

/// Whether a signal's frame fits, with `room` to spare.
fn has_room(stack: &stack_t, room: usize) -> bool {
    /// The size of the kernel's frame: about 3 KiB, or 12 with AMX. Before Linux 5.14 it reads as
    /// zero.
    const AT_MINSIGSTKSZ: libc::c_ulong = 51;
    let frame = process::auxiliary_value(AT_MINSIGSTKSZ).max(libc::SIGSTKSZ / 2);
    stack.ss_flags & SS_DISABLE == 0 && stack.ss_size >= frame + room
}

fn is_substitute(stack: &stack_t) -> bool {
    SUBSTITUTE.get().is_some_and(|ours| ours.bytes.start == stack.ss_sp.addr())
}

fn install(ours: &SpareStack) -> bool {
    let ss_sp = ptr::with_exposed_provenance_mut(ours.bytes.start);
    exchange(Some(&stack_t { ss_sp, ss_flags: 0, ss_size: ours.bytes.len() })).is_some()
}

/// The host's view, given what the kernel has.
fn as_host_sees(actual: stack_t) -> stack_t {
    if !is_substitute(&actual) {
        HOST_STACK.set(stack_t { ss_flags: actual.ss_flags & !SS_ONSTACK, ..actual });
        return actual;
    }
    match HOST_STACK.get() {
        stack if stack.ss_flags & SS_DISABLE != 0 => stack,
        stack => stack_t { ss_flags: actual.ss_flags & SS_ONSTACK, ..stack },
    }
}

/// The calling thread's alternate stack, as the host knows it.
#[inline(never)]
pub(crate) fn host_stack() -> stack_t {
    permit().and_then(|_permit| exchange(None)).map_or(NONE, as_host_sees)
}

pub(crate) fn host_stack_contains(address: usize) -> bool {
    if !HAS_ASKED.replace(true) {
        host_stack();
    }
    let stack = HOST_STACK.get();
    address.wrapping_sub(stack.ss_sp.addr()) < stack.ss_size
}

/// Makes sure that signals have room on the calling thread, and returns whether they have.
pub(crate) fn provide() -> bool {
    let Some((_permit, ours)) = permit().zip(spare_stacks::side_stack()) else { return false };
    SUBSTITUTE.set(Some(ours));
    let is_safe = has_room(&host_stack(), HANDLER_STACK_BYTES) || install(ours);
    if is_safe && !is_safe_on_main() && threads::is_main() {
        IS_SAFE_ON_MAIN.store(true, Relaxed);
    }
    is_safe
}

/// Whether a signal can be sent to the main thread as the process ends. When another thread exits,
/// std unmaps the alternate stack that it gave the main thread, which goes on using it.
pub(crate) fn is_safe_on_main() -> bool {
    IS_SAFE_ON_MAIN.load(Relaxed)
}

/// Puts back what the host set. Returns whether the side stack is now free of signals.
pub(crate) fn withdraw() -> bool {
    let Some(_permit) = permit() else { return false };
    let is_substituted =
        SUBSTITUTE.get().is_some() && exchange(None).as_ref().is_none_or(is_substitute);
    let is_free = !is_substituted || exchange(Some(&HOST_STACK.get())).is_some();
    SUBSTITUTE.set(SUBSTITUTE.get().filter(|_| !is_free));
    is_free
}

/// Has signals use whatever stack the calling thread is on.
pub(crate) fn disable() {
    exchange(Some(&NONE));
}

pub(crate) fn has_substitute() -> bool {
    SUBSTITUTE.get().is_some()
}

/// Runs the host's `sigaltstack`, and gives the stack as it was unless that fails. `pass_on` sets
/// the new one as it is, and returns whether it could. `release_at_exit` is called if that gives
/// the thread a side stack.
pub(crate) fn set_for_host(
    new: Option<stack_t>,
    pass_on: impl FnOnce() -> bool,
    release_at_exit: fn(),
) -> Option<stack_t> {
    let actual = exchange(None)?;
    let before = as_host_sees(actual);
    let Some(new) = new else { return Some(before) };
    // Even a thread that is not recorded is sent the signal that holds it, whose handler needs
    // less.
    let is_tiny = new.ss_flags == 0 && !has_room(&new, HANDLER_STACK_BYTES / 4);
    if is_tiny && !has_substitute() && state::is_own_process() {
        let _errno = keep_errno();
        release_at_exit();
        provide();
    }
    let is_plain =
        new.ss_flags == SS_DISABLE || (new.ss_flags == 0 && new.ss_size >= libc::MINSIGSTKSZ);
    // An invalid call is left to the kernel to refuse.
    let ours = SUBSTITUTE.get().filter(|_| is_plain && before.ss_flags & SS_ONSTACK == 0);
    let is_set = match ours.filter(|_| !has_room(&new, HANDLER_STACK_BYTES)) {
        Some(ours) => {
            is_substitute(&actual)
                || ours.bytes.contains(&stack_switch::stack_pointer())
                || install(ours)
        }
        None => pass_on(),
    };
    is_set.then(|| {
        HOST_STACK.set(if new.ss_flags & SS_DISABLE != 0 { NONE } else { new });
        before
    })
}
