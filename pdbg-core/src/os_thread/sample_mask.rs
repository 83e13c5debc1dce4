//! Keeps the sampler's signal unblocked on a thread that blocks everything, without the host's
//! noticing.
//!
//! A sample left pending would come out of the host's `sigwait`, or interrupt its `ppoll`. So on
//! such a thread the sampler's signal is *concealed*: the host reads it back as blocked, and hands
//! it on as blocked to threads and programs, but the kernel delivers it.

use std::cell::Cell;
use std::ffi::c_int;
use std::ptr;

use libc::{SIG_BLOCK, SIG_SETMASK, SIG_UNBLOCK, sigset_t};

use super::timer;
use crate::os::context::SignalContext;
use crate::os::signals::{self, SAMPLE_SIGNAL};
use crate::os::{masks, permit};
use crate::record::Unavailable;
use crate::state::{self, coverage::are_signals_overridden};

/// The type of `pthread_sigmask` and `sigprocmask`.
pub(crate) type MaskFunction = unsafe extern "C" fn(c_int, *const sigset_t, *mut sigset_t) -> c_int;

/// Programs block these only when they block every signal.
const MARKER_SIGNALS: [c_int; 2] = [libc::SIGVTALRM, libc::SIGXFSZ];

thread_local! {
    static CONCEALED: Cell<bool> = const { Cell::new(false) };
}

fn is_everything(set: &sigset_t) -> bool {
    MARKER_SIGNALS.iter().all(|&marker| masks::contains(set, marker))
}

/// Whether the signal is concealed under the thread's true `mask`. The flag alone is not enough,
/// since a return from a handler or a jump puts an older mask back without our knowing.
fn is_concealed_under(mask: &sigset_t) -> bool {
    CONCEALED.get()
        && !masks::contains(mask, SAMPLE_SIGNAL)
        && MARKER_SIGNALS.iter().any(|&marker| masks::contains(mask, marker))
}

fn is_concealed() -> bool {
    CONCEALED.get() && is_concealed_under(&masks::change(SIG_BLOCK, None))
}

/// Conceals the signal on a thread that has begun with everything blocked.
pub(crate) fn conceal() {
    if timer::is_sampling()
        && are_signals_overridden()
        && let Some(_permit) = permit()
    {
        let mask = masks::change(SIG_BLOCK, None);
        if masks::contains(&mask, SAMPLE_SIGNAL) && is_everything(&mask) {
            CONCEALED.set(true);
            signals::unblock_samples_if(true);
        }
    }
}

/// Makes the calling thread's mask what the host believes it to be.
pub(crate) fn reveal() {
    if is_concealed() {
        signals::block_samples();
    }
    CONCEALED.set(false);
}

/// Blocks a concealed signal before a call that passes the thread's mask on. Give the result to
/// `unblock_samples_if` afterwards, which delivers any sample that fell due. This is `"C"`, since a
/// cancellation may unwind through the caller.
#[inline(never)]
pub(crate) extern "C" fn show_true_mask() -> bool {
    let Some(_permit) = CONCEALED.get().then(permit).flatten() else { return false };
    is_concealed() && signals::block_samples()
}

/// The handler has caught the sampler's signal from another sender. If the host believes it
/// blocked, this blocks it in the mask that the handler returns to, and sends it again.
pub(crate) fn hand_over(context: SignalContext, was_for_this_thread: bool) {
    if is_concealed_under(&context.mask()) {
        timer::stop(Unavailable::SignalInUse);
        CONCEALED.set(false);
        context.block(SAMPLE_SIGNAL);
        // SAFETY: sending a signal has no preconditions.
        unsafe {
            if was_for_this_thread {
                libc::raise(SAMPLE_SIGNAL)
            } else {
                libc::kill(libc::getpid(), SAMPLE_SIGNAL)
            };
        }
    }
}

/// Runs the host's change of its mask.
///
/// # Safety
/// The pointers are null or valid.
pub(crate) unsafe fn change_mask(
    real: MaskFunction,
    how: c_int,
    set: *const sigset_t,
    old: *mut sigset_t,
) -> c_int {
    // A child of `vfork` has its parent's thread-locals, and must not change them.
    if !(timer::is_sampling() || CONCEALED.get()) || !state::is_own_process() {
        // SAFETY: the host's own call.
        return unsafe { real(how, set, old) };
    }
    if !timer::is_sampling() {
        reveal();
    }
    let before = masks::change(SIG_BLOCK, None);
    let was_concealed = is_concealed_under(&before);
    let mut concealed = was_concealed;
    // SAFETY: the caller's promise.
    let mut set = unsafe { set.as_ref() }.copied();
    if let Some(set) = &mut set {
        let named = masks::contains(set, SAMPLE_SIGNAL);
        concealed &= how != SIG_SETMASK && !named;
        // If it is truly blocked, this is inside a handler, or the thread is not being sampled.
        if named && how != SIG_UNBLOCK && !masks::contains(&before, SAMPLE_SIGNAL) {
            concealed = is_everything(set) && timer::is_sampling();
            if concealed {
                // SAFETY: the set is a valid one.
                unsafe { libc::sigdelset(set, SAMPLE_SIGNAL) };
            } else {
                timer::stop(Unavailable::SignalInUse);
            }
        }
    }
    // SAFETY: the host's own call.
    let status = unsafe { real(how, set.as_ref().map_or(ptr::null(), ptr::from_ref), old) };
    if status == 0 {
        // Inside a handler that blocks it, the flag stands for the mask that is returned to.
        if !masks::contains(&before, SAMPLE_SIGNAL) {
            CONCEALED.set(concealed);
        }
        if was_concealed && !old.is_null() {
            // SAFETY: the call has filled in the set.
            unsafe { libc::sigaddset(old, SAMPLE_SIGNAL) };
        }
    }
    status
}
