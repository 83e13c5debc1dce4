//! Tells the collector which threads have something for it, so that one at rest costs nothing.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::primitives::{AtomicBool, AtomicU64, AtomicUsize, statics};

/// Bells whose numbers are this far apart share a bit, which only adds a visit. Loom's stacks are small.
const BITS: usize = if cfg!(loom) { 64 } else { 65_536 };

statics! {
    static RUNG: [AtomicU64; BITS / 64] = [const { AtomicU64::new(0) }; BITS / 64];
}

/// One block's bell. It starts out rung, and without a number: the collector finds new blocks itself.
pub(crate) struct Doorbell {
    is_rung: AtomicBool,
    number: AtomicUsize,
}

impl Doorbell {
    pub(crate) const fn new() -> Self {
        Self { is_rung: AtomicBool::new(true), number: AtomicUsize::new(0) }
    }

    /// Call this after writing. Safe in a signal handler.
    #[inline]
    pub(crate) fn ring(&self) {
        // Pairs with the swap in `answer`. Either that sees what was written, or this sets the bit.
        if !self.is_rung.swap(true, AcqRel) {
            let bit = self.number.load(Relaxed) % BITS;
            RUNG[bit / 64].fetch_or(1 << (bit % 64), Release);
        }
    }

    /// The collector, which knows the block by this `number`, is about to read it.
    pub(crate) fn answer(&self, number: usize) {
        self.number.store(number, Relaxed);
        self.is_rung.swap(false, AcqRel);
    }
}

/// Calls `visit` with the number of each of `count` bells that has rung since the last call.
pub(crate) fn take_rung(count: usize, visit: &mut dyn FnMut(usize)) {
    for (index, word) in RUNG.iter().enumerate().take(count.div_ceil(64)) {
        // Pairs with the addition in `ring`.
        let mut bits = word.swap(0, Acquire);
        while bits != 0 {
            (64 * index + bits.trailing_zeros() as usize..count)
                .step_by(BITS)
                .for_each(&mut *visit);
            bits &= bits - 1;
        }
    }
}
