//! What a thread's wait in progress is for. The collector reads it only of a wait that has lasted, so it
//! orders nothing.

use std::panic::Location;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::memory::{AtomicOptionRef, Counter};

pub(crate) struct Awaited {
    address: Counter,
    is_untimed: AtomicBool,
    /// The caller of a lock's wrapper. Only a wait at one sets it.
    pub(crate) line: AtomicOptionRef<Location<'static>>,
}

impl Awaited {
    pub(super) const fn new() -> Self {
        let (address, is_untimed) = (Counter::new(), AtomicBool::new(false));
        Self { address, is_untimed, line: AtomicOptionRef::new() }
    }

    /// A wait begins, of which nothing is known yet.
    pub(super) fn clear(&self) {
        self.set_address(0);
        self.set_untimed(false);
    }

    #[inline]
    pub(crate) fn set_address(&self, address: u64) {
        self.address.set(address);
    }

    #[inline]
    pub(crate) fn set_untimed(&self, is_untimed: bool) {
        self.is_untimed.store(is_untimed, Relaxed);
    }

    pub(crate) fn address(&self) -> u64 {
        self.address.get()
    }

    pub(crate) fn is_untimed(&self) -> bool {
        self.is_untimed.load(Relaxed)
    }
}
