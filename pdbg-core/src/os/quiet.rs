//! Lets pdbg go quiet: from then on it makes no system call of its own, on any thread.
//!
//! Under a seccomp filter any call may kill. So code that runs on a host's thread holds a
//! [`Permit`] while it makes one, and going quiet waits until the last is given back.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use crate::own_work;

/// The number of permits held, and the flag `QUIET`. Every change is a read-modify-write of this
/// one word, so a thread either is counted or sees the flag.
static PERMITS: AtomicU32 = AtomicU32::new(0);
const QUIET: u32 = 1 << 31;

/// Permission to make system calls.
pub(crate) struct Permit(());

/// A permit, unless pdbg has gone quiet. Safe in a signal handler.
#[inline(never)]
pub(crate) fn permit() -> Option<Permit> {
    // Own work has one already, and is waited for.
    let is_refused = |permits| permits & QUIET != 0 && !own_work::is_active();
    if is_refused(PERMITS.load(Acquire)) {
        return None;
    }
    let before = PERMITS.fetch_add(1, AcqRel);
    Some(Permit(())).filter(|_| !is_refused(before))
}

impl Drop for Permit {
    fn drop(&mut self) {
        // Pairs with the load in `are_permits_out`.
        PERMITS.fetch_sub(1, Release);
    }
}

/// Gives out no more permits.
pub(crate) fn begin() {
    PERMITS.fetch_or(QUIET, AcqRel);
}

pub(crate) fn are_permits_out() -> bool {
    PERMITS.load(Acquire) & !QUIET != 0
}

/// Gives out permits again, in a forked child. Any that are out are those of the parent's threads.
pub(crate) fn end() {
    PERMITS.store(0, Release);
}
