//! Keeps samples out of a wait for io_uring.
//!
//! Elsewhere the kernel raises a sample's signal only on the way back to user code. This wait does the
//! thread's deferred work itself, which raises the signal there, and so ends the wait early.

use std::ffi::c_long;
use std::ptr;

use super::{Arguments, Call};
use crate::platform::linux::sampler;
use crate::platform::unix::masks;

/// The flags of `io_uring_enter`.
const GETEVENTS: c_long = 1;
const SQ_WAIT: c_long = 4;
const EXT_ARG: c_long = 8;
const EXT_ARG_REG: c_long = 64;

/// With `EXT_ARG`, the last argument. It begins with the address of the mask.
type Extended = [u64; 3];

pub(super) fn enter(mut arguments: Arguments, call: Call<'_>) -> c_long {
    let [_, _, wanted, flags, last, size] = arguments;
    let may_wait = (flags & GETEVENTS != 0 && wanted as u32 != 0) || flags & SQ_WAIT != 0;
    if !may_wait || !sampler::is_sampling() {
        return call(arguments);
    }
    let address = |place: *const u64| place.expose_provenance() as u64;
    // A mask of the host's replaces the thread's for the wait, so a copy with the signal in it is passed.
    // SAFETY: the host's own pointers, which are valid for what the flags and the size say.
    let mask_at = |at: u64| unsafe { read::<u64>(at) | 1 << (sampler::SIGNAL - 1) };
    let (mask, mut extended): (u64, Extended);
    if last != 0 && flags & EXT_ARG == 0 {
        mask = mask_at(last as u64);
        arguments[4] = address(&raw const mask) as c_long;
    } else if last != 0 && flags & EXT_ARG_REG == 0 && size as usize == size_of::<Extended>() {
        // SAFETY: as above.
        extended = unsafe { read(last as u64) };
        if extended[0] != 0 {
            mask = mask_at(extended[0]);
            extended[0] = address(&raw const mask);
            arguments[4] = address(extended.as_ptr()) as c_long;
        }
    }
    masks::with_blocked(&masks::set_of(&[sampler::SIGNAL]), || call(arguments))
}

/// # Safety
/// A `T` lies at that address.
unsafe fn read<T>(address: u64) -> T {
    // SAFETY: the caller's promise.
    unsafe { ptr::with_exposed_provenance::<T>(address as usize).read_unaligned() }
}
