//! Whether the calling thread is doing pdbg's own work, such as making a report.
//!
//! Its allocations and waits are then not the host's.

use std::cell::Cell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

/// How many threads are in it. It covers each lock that they take, as a forked child sees it.
#[repr(C, align(64))]
pub(crate) struct ThreadCount(AtomicU32);

pub(crate) static THREADS: ThreadCount = ThreadCount(AtomicU32::new(0));

thread_local! {
    static IS_ACTIVE: Cell<bool> = const { Cell::new(false) };
}

#[inline(always)]
pub(crate) fn is_active() -> bool {
    IS_ACTIVE.get()
}

/// Whether any thread is in it.
pub(crate) fn is_under_way() -> bool {
    THREADS.0.load(Acquire) != 0
}

/// Runs `work` as pdbg's own.
pub(crate) fn run<R>(work: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_ACTIVE.set(self.0);
            // Pairs with the load in `is_under_way`.
            THREADS.0.fetch_sub(1, Release);
        }
    }
    THREADS.0.fetch_add(1, Acquire);
    let _restore = Restore(IS_ACTIVE.replace(true));
    work()
}
