//! Overrides `pthread_sigmask` and `sigprocmask`, to go on sampling a thread that blocks everything.
//!
//! A sample left pending would come out of the host's `sigwait`, or interrupt its `ppoll`. So on
//! such a thread the sampler's signal is *concealed*: the host reads it back as blocked, and hands
//! it on as blocked to threads and programs, but the kernel delivers it.

use std::cell::Cell;
use std::ffi::c_int;
use std::ptr;

use libc::{SIG_BLOCK, SIG_SETMASK, SIG_UNBLOCK, sigset_t};

use crate::platform::linux::context::Context;
use crate::platform::linux::sampler::{self, SIGNAL};
use crate::platform::linux::why_no_thread_starts;
use crate::platform::permit;
use crate::platform::unix::masks;
use crate::record::Unavailable;
use crate::run;

type Mask = unsafe extern "C" fn(c_int, *const sigset_t, *mut sigset_t) -> c_int;

real! {
    real_sigprocmask: Mask = c"sigprocmask";
    real_pthread_sigmask: Mask = c"pthread_sigmask";
}

/// Nobody blocks these but by blocking everything.
const WITNESSES: [c_int; 2] = [libc::SIGVTALRM, libc::SIGXFSZ];

thread_local! {
    static CONCEALED: Cell<bool> = const { Cell::new(false) };
}

fn is_everything(set: &sigset_t) -> bool {
    WITNESSES.iter().all(|&witness| masks::contains(set, witness))
}

/// Whether the signal is concealed under the thread's true `mask`. The flag alone is not enough,
/// since a return from a handler or a jump puts an older mask back without our knowing.
fn is_concealed_under(mask: &sigset_t) -> bool {
    CONCEALED.get()
        && !masks::contains(mask, SIGNAL)
        && WITNESSES.iter().any(|&witness| masks::contains(mask, witness))
}

fn is_concealed() -> bool {
    CONCEALED.get() && is_concealed_under(&masks::change(SIG_BLOCK, None))
}

fn change_ours(how: c_int) {
    masks::change(how, Some(&masks::set_of(&[SIGNAL])));
}

/// Conceals the signal on a thread that has begun with everything blocked.
pub(in crate::platform::linux) fn conceal() {
    if sampler::is_sampling()
        && why_no_thread_starts().is_none()
        && let Some(_permit) = permit()
    {
        let mask = masks::change(SIG_BLOCK, None);
        if masks::contains(&mask, SIGNAL) && is_everything(&mask) {
            CONCEALED.set(true);
            change_ours(SIG_UNBLOCK);
        }
    }
}

/// Makes the calling thread's mask what the host believes it to be.
pub(in crate::platform::linux) fn reveal() {
    if is_concealed() {
        change_ours(SIG_BLOCK);
    }
    CONCEALED.set(false);
}

/// Call this before one that hands the thread's mask on, and `conceal_again_if` with its result after.
/// A sample that falls due meanwhile is taken then. A cancellation may unwind through the caller, which
/// so makes only `"C"` calls.
#[inline(never)]
pub(super) extern "C" fn show_true_mask() -> bool {
    let Some(_permit) = CONCEALED.get().then(permit).flatten() else { return false };
    is_concealed().then(|| change_ours(SIG_BLOCK)).is_some()
}

#[inline(never)]
pub(super) extern "C" fn conceal_again_if(was_concealed: bool) {
    if let Some(_permit) = was_concealed.then(permit).flatten() {
        change_ours(SIG_UNBLOCK);
    }
}

/// The handler has caught a signal that is no sample. If the host believes it blocked, then that
/// is made true of the mask that the handler returns to, and the signal is sent again.
pub(in crate::platform::linux) fn hand_over(context: Context, was_for_this_thread: bool) {
    if is_concealed_under(&context.mask()) {
        sampler::stop(Unavailable::SignalInUse);
        CONCEALED.set(false);
        context.block(SIGNAL);
        // SAFETY: sending a signal has no preconditions.
        unsafe {
            if was_for_this_thread {
                libc::raise(SIGNAL)
            } else {
                libc::kill(libc::getpid(), SIGNAL)
            };
        }
    }
}

/// Runs the host's change of its mask.
///
/// # Safety
/// The pointers are null or valid.
unsafe fn change_mask(real: Mask, how: c_int, set: *const sigset_t, old: *mut sigset_t) -> c_int {
    // A child of `vfork` has its parent's thread-locals, and must not change them.
    if !(sampler::is_sampling() || CONCEALED.get()) || !run::is_own_process() {
        // SAFETY: the host's own call.
        return unsafe { real(how, set, old) };
    }
    if !sampler::is_sampling() {
        reveal();
    }
    let before = masks::change(SIG_BLOCK, None);
    let was_concealed = is_concealed_under(&before);
    let mut concealed = was_concealed;
    // SAFETY: the caller's promise.
    let mut set = unsafe { set.as_ref() }.copied();
    if let Some(set) = &mut set {
        let named = masks::contains(set, SIGNAL);
        concealed &= how != SIG_SETMASK && !named;
        // If it is truly blocked, this is inside a handler, or the thread is not being sampled.
        if named && how != SIG_UNBLOCK && !masks::contains(&before, SIGNAL) {
            concealed = is_everything(set) && sampler::is_sampling();
            if concealed {
                // SAFETY: the set is a valid one.
                unsafe { libc::sigdelset(set, SIGNAL) };
            } else {
                sampler::stop(Unavailable::SignalInUse);
            }
        }
    }
    // SAFETY: the host's own call.
    let status = unsafe { real(how, set.as_ref().map_or(ptr::null(), ptr::from_ref), old) };
    if status == 0 {
        // Inside a handler that blocks it, the flag stands for the mask that is returned to.
        if !masks::contains(&before, SIGNAL) {
            CONCEALED.set(concealed);
        }
        if was_concealed && !old.is_null() {
            // SAFETY: the call has filled in the set.
            unsafe { libc::sigaddset(old, SIGNAL) };
        }
    }
    status
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_sigmask(
    how: c_int,
    set: *const sigset_t,
    old: *mut sigset_t,
) -> c_int {
    // SAFETY: the host's own pointers.
    unsafe { change_mask(real_pthread_sigmask(), how, set, old) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigprocmask(how: c_int, set: *const sigset_t, old: *mut sigset_t) -> c_int {
    // SAFETY: the host's own pointers.
    unsafe { change_mask(real_sigprocmask(), how, set, old) }
}
