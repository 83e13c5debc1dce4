//! A number that announces what its writer wrote before it.

use std::sync::atomic::Ordering::{Acquire, Release};

use super::primitives::AtomicU64;

/// One thread writes it. A store pairs with a load, which then sees all of that thread's earlier writes.
pub(crate) struct Published(AtomicU64);

impl Published {
    pub(crate) const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Acquire)
    }

    #[inline(always)]
    pub(crate) fn set(&self, value: u64) {
        self.0.store(value, Release);
    }
}
