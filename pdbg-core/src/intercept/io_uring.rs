//! Keeps samples out of the waits of a thread that uses io_uring.
//!
//! Elsewhere the kernel raises a sample's signal only on the way back to user code. But the wait
//! for a ring does the thread's deferred work itself, which raises the signal there and so ends the
//! wait early. A completion has any other wait do that work too, and then a sleep or a poll fails.

use std::cell::Cell;
use std::ffi::c_long;
use std::ptr;

use super::{Arguments, Call};
use crate::os::keep_errno;
use crate::os::signals::{SAMPLE_SIGNAL, block_samples, unblock_samples_if};
use crate::os_thread::timer;
use crate::record::Unavailable;
use crate::state::coverage::are_signals_overridden;

/// The flags of `io_uring_enter`.
const GETEVENTS: c_long = 1;
const SQ_WAIT: c_long = 4;
const EXT_ARG: c_long = 8;
const EXT_ARG_REG: c_long = 64;

/// With `EXT_ARG`, the last argument. It begins with the address of the mask.
type Extended = [c_long; 3];

thread_local! {
    static USES_A_RING: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn is_used_by_caller() -> bool {
    timer::is_sampling() && USES_A_RING.get()
}

pub(super) fn enter(mut arguments: Arguments, call: Call<'_>) -> c_long {
    if !timer::is_sampling() {
        return call(arguments);
    }
    if !are_signals_overridden() {
        let _errno = keep_errno();
        timer::stop(Unavailable::UnseenIoUring);
    }
    USES_A_RING.set(true);
    let [_, _, wanted, flags, last, size] = arguments;
    let mut mask = 0;
    let mut extended: Extended;
    // SAFETY: the host's own pointers, which are valid for what the flags and the size say.
    unsafe {
        if flags & EXT_ARG == 0 {
            arguments[4] = with_signal_in(last, &mut mask);
        } else if last != 0 && flags & EXT_ARG_REG == 0 && size as usize == size_of::<Extended>() {
            extended = read(last);
            extended[0] = with_signal_in(extended[0], &mut mask);
            arguments[4] = extended.as_ptr().expose_provenance() as c_long;
        }
    }
    let may_wait = (flags & GETEVENTS != 0 && wanted as u32 != 0) || flags & SQ_WAIT != 0;
    let was_unblocked = may_wait && block_samples();
    let result = call(arguments);
    unblock_samples_if(was_unblocked);
    result
}

/// A mask that is passed to a wait replaces the thread's. This gives the address of a `copy` of it
/// that has the sampler's signal too.
///
/// # Safety
/// The address is null, or that of a mask.
pub(super) unsafe fn with_signal_in(mask: c_long, copy: &mut u64) -> c_long {
    if mask == 0 {
        return mask;
    }
    // SAFETY: the caller's promise. The kernel reads only this one word.
    *copy = unsafe { read::<u64>(mask) } | 1 << (SAMPLE_SIGNAL - 1);
    ptr::from_mut(copy).expose_provenance() as c_long
}

/// # Safety
/// A `T` lies at that address.
unsafe fn read<T>(address: c_long) -> T {
    // SAFETY: the caller's promise.
    unsafe { ptr::with_exposed_provenance::<T>(address as usize).read_unaligned() }
}
