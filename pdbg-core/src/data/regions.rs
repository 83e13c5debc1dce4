//! A table of named ranges of memory, which any thread writes and the collector reads.
//!
//! It is a table and not a stream of events, so a full ring cannot lose the end of a range.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::memory::{AtomicOptionRef, Counter, SeqLock, zeroable};
use crate::record::{Region, RegionOwner, RegionSlot, SiteId};
use crate::site::{Place, Site};
use crate::{Nanos, clock};

/// The most regions that have a name at once, less a few collisions.
const SLOTS: usize = 32_768;
/// The slots in one set. A region's address decides its set.
const WAYS: usize = 8;

/// What a slot's `until` holds in place of a time.
const LIVE: u64 = u64::MAX;
const CLAIMED: u64 = u64::MAX - 1;

zeroable! {
    #[repr(align(64))]
    struct RegionEntry {
        /// When the slot's region ended. The thread that changes this from a time to `CLAIMED` owns
        /// the slot.
        until: AtomicU64,
        version: SeqLock,
        uses: Counter,
        start: Counter,
        len: Counter,
        since: Counter,
        site: AtomicOptionRef<Site>,
        /// For an allocation its probe's id, and for a watch its number of items.
        detail: Counter,
    }
}

zeroable! {
    struct RegionTable {
        slots: [RegionEntry; SLOTS],
        /// A bit for each slot that the collector has yet to read.
        changed: [AtomicU64; SLOTS / 64],
    }
}

static TABLE: AtomicOptionRef<RegionTable> = AtomicOptionRef::new();

fn choices(start: u64) -> Range<usize> {
    let hash = (start.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as usize;
    let first = hash % (SLOTS / WAYS) * WAYS;
    first..first + WAYS
}

impl RegionTable {
    fn set_until(&self, index: usize, until: u64) {
        // Pairs with the next claim, and with the collector's load.
        self.slots[index].until.store(until, Release);
        // Pairs with the collector's swap, after which it sees the slot as it is now.
        self.changed[index / 64].fetch_or(1 << (index % 64), Release);
    }
}

/// Names `bytes` after `site`, from `since` on, and returns the slot if there was one.
pub(super) fn begin(
    bytes: Range<u64>,
    site: &'static Site,
    detail: u64,
    since: Nanos,
    until: Option<Nanos>,
) -> Option<RegionSlot> {
    let table = TABLE.get().or_else(|| super::make(&TABLE))?;
    let ends = choices(bytes.start).map(|index| (table.slots[index].until.load(Relaxed), index));
    let (ended, index) = ends.min().filter(|&(ended, _)| ended < CLAIMED)?;
    let slot = &table.slots[index];
    slot.until.compare_exchange(ended, CLAIMED, AcqRel, Relaxed).ok()?;
    slot.uses.add(1);
    slot.version.publish(slot.uses.get() as usize, || {
        slot.start.set(bytes.start);
        slot.len.set(bytes.end - bytes.start);
        slot.since.set(since.0);
        slot.site.set(site);
        slot.detail.set(detail);
    });
    table.set_until(index, until.map_or(LIVE, |until| until.0));
    Some(RegionSlot(index as u32))
}

/// Ends a region that was begun with no end.
pub(super) fn end(RegionSlot(index): RegionSlot) {
    TABLE.get().inspect(|table| table.set_until(index as usize, clock::now().0));
}

/// Whether the bytes from `start` on are named after `site` until some time after `now`.
pub(super) fn is_named(start: u64, site: &'static Site, now: Nanos) -> bool {
    let is_it = |slot: &RegionEntry| {
        slot.start.get() == start
            && slot.until.load(Relaxed) > now.0
            && slot.site.get().is_some_and(|named| std::ptr::eq(named, site))
    };
    TABLE.get().is_some_and(|table| table.slots[choices(start)].iter().any(is_it))
}

/// The slot of the live allocation at `start`, if it has one.
pub(super) fn of_allocation(start: u64) -> Option<RegionSlot> {
    let table = TABLE.get()?;
    let is_it = |&index: &usize| {
        let slot = &table.slots[index];
        slot.until.load(Acquire) == LIVE
            && slot.start.get() == start
            && slot.site.get().is_some_and(|site| !matches!(site.place, Place::Watch(_)))
    };
    choices(start).find(is_it).map(|index| RegionSlot(index as u32))
}

/// Hands `each` the regions that have begun or ended since the last call, with their sites.
pub(crate) fn take_changed(mut each: impl FnMut(Region, &'static Site)) {
    let Some(table) = TABLE.get() else { return };
    for (word, changed) in table.changed.iter().enumerate() {
        let bits = if changed.load(Relaxed) == 0 { continue } else { changed.swap(0, Acquire) };
        for index in (0..64).filter(|bit| bits >> bit & 1 != 0).map(|bit| word * 64 + bit) {
            let slot = &table.slots[index];
            let read = || {
                let numbers = [&slot.start, &slot.len, &slot.since, &slot.detail].map(Counter::get);
                (numbers, slot.site.get(), slot.until.load(Acquire))
            };
            let Some((_, ([start, len, since, detail], Some(site), until))) =
                slot.version.read(read)
            else {
                // The slot is being reused, so its region has ended.
                each(empty_region(index), &crate::call_tree::NO_SITE);
                continue;
            };
            let probe = SiteId(detail as u32);
            let owner = match site.place {
                Place::Watch(_) => RegionOwner::Watch {
                    site: site.id(),
                    items: Some(detail).filter(|&items| items > 0),
                },
                Place::Object(_) => RegionOwner::Lock(site.id()),
                Place::Allocation(_) => RegionOwner::Allocation { stack: Some(site.id()), probe },
                _ => RegionOwner::Allocation { stack: None, probe },
            };
            let (since, ended) = (Nanos(since), (until != LIVE).then_some(Nanos(until)));
            let region = Region { start, len, owner, since, until: ended, ..empty_region(index) };
            each(if until == CLAIMED { empty_region(index) } else { region }, site);
        }
    }
}

fn empty_region(index: usize) -> Region {
    let (slot, owner) = (RegionSlot(index as u32), RegionOwner::Lock(SiteId::ROOT));
    Region { slot, start: 0, len: 0, owner, since: Nanos::ZERO, until: Some(Nanos::ZERO) }
}
