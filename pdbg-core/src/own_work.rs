//! Whether the calling thread is doing pdbg's own work, such as making a report.
//!
//! Its allocations and waits are then not the host's.

use std::cell::Cell;

thread_local! {
    static IS_ACTIVE: Cell<bool> = const { Cell::new(false) };
}

#[inline(always)]
pub(crate) fn is_active() -> bool {
    IS_ACTIVE.get()
}

/// Runs `work` as pdbg's own.
pub(crate) fn run<R>(work: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_ACTIVE.set(self.0);
        }
    }
    let _restore = Restore(IS_ACTIVE.replace(true));
    work()
}
