//! Remembers which probe allocated each small object, in a table of fixed size.
//!
//! A word stands for 512 bytes of the heap. It holds the last probe to allocate there, and a bit
//! for each sixteen bytes that this probe's objects still take up. So an object may lose its name to
//! a neighbour, or in a heap of over 512 MiB to one far away, but is not given another's.

use crate::memory::{Counter, OptionLink};
use crate::record::SiteId;

const UNIT: u64 = 16;
const UNITS: u64 = u32::BITS as u64;
const WORD_BITS: u32 = 20;
const PROBE_BITS: u32 = 18;

type Table = [Counter; 1 << WORD_BITS];

static TABLE: OptionLink<Table> = OptionLink::new();

/// The word for a granule, and the upper bits that tell it from others with that word.
#[inline(always)]
fn word(table: &Table, granule: u64) -> (&Counter, u64) {
    let far = granule >> WORD_BITS;
    // Each thread's heap begins at a round address, and these keep clear of each other's words.
    let index = granule.wrapping_add(far.wrapping_mul(0x9E37_79B9)) as usize % table.len();
    (&table[index], far << (u32::BITS + PROBE_BITS))
}

const PLACE: u64 = u64::MAX << (u32::BITS + PROBE_BITS);
const TAKEN: u64 = u32::MAX as u64;

/// Calls `change` with each word that some bytes lie in, its place, and their bits.
fn for_words(table: &Table, start: u64, len: u64, change: impl Fn(u64, u64, u64) -> u64) {
    let (mut unit, mut left) = (start / UNIT, len.div_ceil(UNIT));
    while left > 0 {
        let ((word, place), count) = (word(table, unit / UNITS), left.min(UNITS - unit % UNITS));
        // Two threads that meet at one word may undo each other's change, which only costs a name.
        word.set(change(word.get(), place, ((1 << count) - 1) << (unit % UNITS)));
        (unit, left) = (unit + count, left - count);
    }
}

/// The same, if there is a table and the bytes lie in one word, as most do. Says whether they did.
#[inline(always)]
fn for_one_word(start: u64, len: u64, change: impl Fn(u64, u64, u64) -> u64) -> bool {
    let (unit, count) = (start / UNIT, len.wrapping_add(UNIT - 1) / UNIT);
    let Some(table) = TABLE.get().filter(|_| unit % UNITS + count <= UNITS) else { return false };
    let (word, place) = word(table, unit / UNITS);
    word.set(change(word.get(), place, ((1 << count) - 1) << (unit % UNITS)));
    true
}

/// A probe whose number does not fit counts as none.
#[inline(always)]
fn marking(probe: SiteId) -> impl Fn(u64, u64, u64) -> u64 {
    let probe = if probe.0 >> PROBE_BITS == 0 { probe } else { SiteId::ROOT };
    move |old, place, bits| {
        let owner = place | u64::from(probe.0) << u32::BITS;
        if old & !TAKEN == owner { old | bits } else { owner | bits }
    }
}

#[inline(always)]
fn clearing(old: u64, place: u64, bits: u64) -> u64 {
    if old & PLACE == place { old & !bits } else { old }
}

/// Does what `mark` does if that is quick, and says whether it was.
#[inline(always)]
pub(super) fn mark_quickly(start: u64, len: u64, probe: SiteId) -> bool {
    for_one_word(start, len, marking(probe))
}

/// The same for `clear`.
#[inline(always)]
pub(super) fn clear_quickly(start: u64, len: u64) -> bool {
    for_one_word(start, len, clearing)
}

pub(super) fn mark(start: u64, len: u64, probe: SiteId) {
    if let Some(table) = TABLE.get().or_else(|| super::make(&TABLE)) {
        for_words(table, start, len, marking(probe));
    }
}

pub(super) fn clear(start: u64, len: u64) {
    if let Some(table) = TABLE.get() {
        for_words(table, start, len, clearing);
    }
}

/// The probe that allocated the small object at `address`, if one is there. Safe in a signal handler.
#[cfg_attr(not(linux_backend), allow(dead_code, reason = "only the sampler asks"))]
pub(crate) fn allocated_in(address: u64) -> Option<SiteId> {
    /// Most numbers that are no address are outside these, and need not cost a look at the table.
    const ADDRESSES: std::ops::Range<u64> = 1 << 22..1 << 47;
    let table = TABLE.get().filter(|_| ADDRESSES.contains(&address))?;
    let (word, place) = word(table, address / UNIT / UNITS);
    let word = word.get();
    (word & PLACE == place && word >> (address / UNIT % UNITS) & 1 != 0)
        .then_some(SiteId(((word & !PLACE) >> u32::BITS) as u32))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::zeroed;

    #[test]
    fn an_object_has_its_own_probe_or_none() {
        TABLE.set_first(zeroed().unwrap());
        let (start, [first, second]) = (0x5555_0000_01F0, [SiteId(7), SiteId::ROOT]);
        mark(start, 1_040, first);
        let ends = [start - 1, start, start + 1_039, start + 1_040, start + (1 << 40)];
        assert_eq!(ends.map(allocated_in), [None, Some(first), Some(first), None, None]);

        clear(start, 1_040);
        assert_eq!(ends.map(allocated_in), [None; 5]);

        mark(start + 16, 16, first);
        assert!(mark_quickly(start + 48, 16, second) && !mark_quickly(start, 32, second));
        assert_eq!([start + 16, start + 48].map(allocated_in), [None, Some(second)]);
        assert!(clear_quickly(start + 48, 16) && allocated_in(start + 48).is_none());
    }
}
