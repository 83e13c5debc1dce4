//! Has a copy of the process leave the recording to its parent.
//!
//! `fork` runs a handler for that. A raw `clone` does not, and its child may even have the same id, in a
//! namespace of its own. So there is also a page that the kernel wipes in every copy.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{address_space, ending};
use crate::platform::exit_status;
use crate::{clock, memory, run};

/// One in the process that recording began in.
static MARK: OnceLock<&'static AtomicU64> = OnceLock::new();

pub(super) fn mark_original() {
    let Some(mark) = memory::zeroed::<AtomicU64>() else { return };
    // SAFETY: the word has a page to itself, and may be zero.
    unsafe {
        libc::madvise(mark.as_ptr().cast(), address_space::page_size(), libc::MADV_WIPEONFORK)
    };
    mark.store(1, Relaxed);
    MARK.get_or_init(|| mark);
}

/// A child of `vfork` is none, as it has the very same memory.
pub(in crate::platform) fn is_copy() -> bool {
    MARK.get().is_some_and(|mark| mark.load(Relaxed) == 0)
}

/// The caller is the one thread of a copy. Safe in a signal handler, and to call again.
pub(super) extern "C" fn leave_to_parent() {
    run::leave_to_parent();
    exit_status::leave_to_parent();
    ending::forget_signal();
    super::go_quiet();
    clock::stop();
}
