//! Remembers which probe allocated each small object, in a table of fixed size.
//!
//! A word stands for 512 bytes of the heap. It holds the last probe to allocate there, and a bit
//! for each 16 bytes that this probe's objects still occupy. An object may lose its probe to a
//! neighbour, or in a heap of over 512 MiB to a distant object, but never gets a wrong one.

use crate::memory::{AtomicOptionRef, Counter};
use crate::record::SiteId;

const UNIT_BYTES: u64 = 16;
const UNITS_PER_WORD: u64 = u32::BITS as u64;
const WORD_BITS: u32 = 20;
const PROBE_BITS: u32 = 18;

type OwnerTable = [Counter; 1 << WORD_BITS];

static TABLE: AtomicOptionRef<OwnerTable> = AtomicOptionRef::new();

/// The word for a granule of 512 bytes, and the tag that tells it from others that share that word.
/// No tag is zero, as that of an unused word is.
#[inline(always)]
fn word(table: &OwnerTable, granule: u64) -> (&Counter, u64) {
    let far = granule >> WORD_BITS;
    // Each thread's heap begins at a round address. The multiplier keeps their words apart.
    let index = granule.wrapping_add(far.wrapping_mul(0x9E37_79B9)) as usize % table.len();
    (&table[index], (far << 1 | 1) << (u32::BITS + PROBE_BITS))
}

const TAG_MASK: u64 = u64::MAX << (u32::BITS + PROBE_BITS);
const UNITS_MASK: u64 = u32::MAX as u64;

/// Calls `visit` with each word that the bytes lie in, its tag, and the bytes' bits.
#[inline(always)]
fn for_words(table: &OwnerTable, start: u64, len: u64, mut visit: impl FnMut(&Counter, u64, u64)) {
    let (mut unit, mut left) = (start / UNIT_BYTES, len.div_ceil(UNIT_BYTES));
    while left > 0 {
        let ((word, tag), count) =
            (word(table, unit / UNITS_PER_WORD), left.min(UNITS_PER_WORD - unit % UNITS_PER_WORD));
        visit(word, tag, ((1 << count) - 1) << (unit % UNITS_PER_WORD));
        (unit, left) = (unit + count, left - count);
    }
}

/// Returns whether some of the bytes lie where no object has been marked before. Two threads that race
/// on one word may undo each other's change, which only loses a name.
#[inline]
pub(super) fn mark(start: u64, len: u64, probe: SiteId) -> bool {
    let Some(table) = TABLE.get().or_else(|| super::make(&TABLE)) else { return false };
    // A probe whose number does not fit counts as none.
    let (probe, mut is_new) =
        (if probe.0 >> PROBE_BITS == 0 { probe } else { SiteId::ROOT }, false);
    for_words(table, start, len, |word, tag, bits| {
        let (old, owner) = (word.get(), tag | u64::from(probe.0) << u32::BITS);
        is_new |= old & TAG_MASK != tag;
        word.set(if old & !UNITS_MASK == owner { old | bits } else { owner | bits });
    });
    is_new
}

/// Most objects lie in one word, and a temporary finds no mark there.
#[inline(always)]
pub(super) fn clear(start: u64, len: u64) {
    let Some(table) = TABLE.get() else { return };
    let (unit, offset) = (start / UNIT_BYTES, start % (UNITS_PER_WORD * UNIT_BYTES));
    if offset + len > UNITS_PER_WORD * UNIT_BYTES
        || word(table, unit / UNITS_PER_WORD).0.get() >> (unit % UNITS_PER_WORD) & 1 != 0
    {
        clear_words(table, start, len);
    }
}

#[inline(never)]
fn clear_words(table: &OwnerTable, start: u64, len: u64) {
    for_words(table, start, len, |word, tag, bits| {
        if word.get() & bits != 0 && word.get() & TAG_MASK == tag {
            word.set(word.get() & !bits);
        }
    });
}

/// The probe that allocated the small object at `address`, if one is there. Safe in a signal
/// handler.
pub(crate) fn allocated_in(address: u64) -> Option<SiteId> {
    /// Most values that are not addresses lie outside this range, and need no look-up.
    const ADDRESSES: std::ops::Range<u64> = 1 << 22..1 << 47;
    let table = TABLE.get().filter(|_| ADDRESSES.contains(&address))?;
    let (word, tag) = word(table, address / UNIT_BYTES / UNITS_PER_WORD);
    let word = word.get();
    (word & TAG_MASK == tag && word >> (address / UNIT_BYTES % UNITS_PER_WORD) & 1 != 0)
        .then_some(SiteId(((word & !TAG_MASK) >> u32::BITS) as u32))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::zeroed;

    #[test]
    fn an_object_has_its_own_probe_or_none() {
        TABLE.set_first(zeroed().unwrap());
        let (start, [first, second]) = (0x5555_0000_01F0, [SiteId(7), SiteId::ROOT]);
        assert!(mark(start, 1_040, first));
        let ends = [start - 1, start, start + 1_039, start + 1_040, start + (1 << 40)];
        assert_eq!(ends.map(allocated_in), [None, Some(first), Some(first), None, None]);

        clear(start, 1_040);
        assert_eq!(ends.map(allocated_in), [None; 5]);

        mark(start + 16, 16, first);
        assert!(!mark(start + 48, 16, second));
        assert_eq!([start + 16, start + 48].map(allocated_in), [None, Some(second)]);
        clear(start + 48, 16);
        assert_eq!(allocated_in(start + 48), None);
    }
}
