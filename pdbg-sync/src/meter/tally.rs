//! A count of what is still alive, where std keeps its own count to itself.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Decides only what is recorded, and so orders nothing.
pub(crate) struct Tally(AtomicUsize);

impl Tally {
    pub(crate) const fn new() -> Self {
        Self(AtomicUsize::new(0))
    }

    #[inline]
    pub(crate) fn add(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    /// Returns whether that was the last.
    #[inline]
    pub(crate) fn remove(&self) -> bool {
        self.0.fetch_sub(1, Relaxed) == 1
    }

    #[inline]
    pub(crate) fn any(&self) -> bool {
        self.0.load(Relaxed) != 0
    }
}
