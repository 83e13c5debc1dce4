//! The keys whose writes the logs keep for longer, however many writes to others follow.
//!
//! These are only hints, so their order does not matter, and one key's mark may replace another's.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::sheet::Item;
use crate::Nanos;
use crate::memory::Counter;

const SLOT_BITS: u32 = 12;
pub(super) const SLOTS: usize = 1 << SLOT_BITS;

/// Why a key is watched. A mark replaces only one that has the same reason.
#[derive(Clone, Copy)]
pub(super) enum Reason {
    /// A long transaction has touched it, or one that has found no winner.
    Touched,
    LostOn,
}

static MARKS: [[AtomicU32; 2]; SLOTS] = [const { [const { AtomicU32::new(0) }; 2] }; SLOTS];
/// When a loser that had touched the key last found no winner.
static PLEAS: [Counter; SLOTS] = [const { Counter::new() }; SLOTS];

#[inline(always)]
pub(super) fn slot(item: Item) -> usize {
    (item.hash() >> (u64::BITS - SLOT_BITS)) as usize
}

#[inline(always)]
fn mark(item: Item) -> u32 {
    (item.hash() >> 20) as u32 | 1
}

#[inline(always)]
pub(super) fn is_watched(item: Item) -> bool {
    MARKS[slot(item)].iter().any(|its| its.load(Relaxed) == mark(item))
}

#[inline]
pub(super) fn watch(item: Item, reason: Reason) {
    let its = &MARKS[slot(item)][reason as usize];
    // Every commit reads the marks, so they are written as seldom as can be.
    if its.load(Relaxed) != mark(item) {
        its.store(mark(item), Relaxed);
    }
}

pub(super) fn plead(item: Item, now: Nanos) {
    watch(item, Reason::Touched);
    PLEAS[slot(item)].set(now.0);
}

#[inline(always)]
pub(super) fn last_plea(item: Item) -> Nanos {
    PLEAS[slot(item)].time()
}
