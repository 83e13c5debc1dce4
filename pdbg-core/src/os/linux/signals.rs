//! The two signals that pdbg uses: one takes samples, and the other holds threads at the end.

use std::ffi::{c_int, c_void};
use std::ptr;

use crate::os::dispositions::{self, Handler};
use crate::os::masks::{self, HOLD_SIGNAL};

/// Its default action is to do nothing, so a host that resets its dispositions is not killed.
pub(crate) const SAMPLE_SIGNAL: c_int = libc::SIGURG;

pub(crate) fn unblock_hold() {
    let mut set = masks::set_of(&[]);
    masks::add_hold_signal(&mut set);
    masks::change(libc::SIG_UNBLOCK, Some(&set));
}

/// libc refuses to install a handler of the hold signal. So this installs one for the sampler's
/// signal, which is no longer needed, and copies the kernel's struct.
pub(crate) fn install_hold_handler(handler: Handler) {
    dispositions::install(SAMPLE_SIGNAL, handler);
    let (mut action, none) = ([0_usize; 8], ptr::null_mut::<c_void>());
    // SAFETY: the buffer is larger than the kernel's struct, whose mask is one word.
    unsafe {
        let (call, mask_size) = (libc::SYS_rt_sigaction, size_of::<u64>());
        libc::syscall(call, SAMPLE_SIGNAL, none, &raw mut action, mask_size);
        libc::syscall(call, HOLD_SIGNAL, &raw const action, none, mask_size);
    }
}

/// Has `thread` run the handler. Where no more signals can be queued, the sampler's still gets
/// through.
pub(crate) fn send_hold(process: u32, thread: i32) {
    // SAFETY: sending a signal has no preconditions.
    let send = |signal: c_int| unsafe { libc::syscall(libc::SYS_tgkill, process, thread, signal) };
    if send(HOLD_SIGNAL) != 0 {
        send(SAMPLE_SIGNAL);
    }
}

/// Discards the hold signals that are pending for the calling thread. One would end its step before
/// it began.
pub(crate) fn discard_holds() {
    let (mut set, at_once) = (masks::set_of(&[SAMPLE_SIGNAL]), libc::timespec::default());
    masks::add_hold_signal(&mut set);
    let none = ptr::null_mut::<c_void>();
    // SAFETY: the pointers outlive the call, and the kernel's set is one word.
    let take_one = || unsafe {
        libc::syscall(libc::SYS_rt_sigtimedwait, &set, none, &at_once, size_of::<u64>()) > 0
    };
    while take_one() {}
}

/// Blocks the sampler's signal on the calling thread, and returns whether it was unblocked.
pub(crate) fn block_samples() -> bool {
    let block = |_permit| masks::change(libc::SIG_BLOCK, Some(&masks::set_of(&[SAMPLE_SIGNAL])));
    crate::os::permit().map(block).is_some_and(|before| !masks::contains(&before, SAMPLE_SIGNAL))
}

/// Undoes `block_samples`. This is `"C"`, so its caller needs no landing pad.
#[inline(never)]
pub(crate) extern "C" fn unblock_samples_if(was_unblocked: bool) {
    if let Some(_permit) = was_unblocked.then(crate::os::permit).flatten() {
        masks::change(libc::SIG_UNBLOCK, Some(&masks::set_of(&[SAMPLE_SIGNAL])));
    }
}
