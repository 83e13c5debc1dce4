//! Tells whether accesses missed the cache, by how widely each instruction's addresses lie.

use pdbg_core::record::{NodeId, ThreadId};
use pdbg_report::ENOUGH_SAMPLES;

use super::WindowSample;
use super::decoded_sample::{
    AccessPattern, AddressKnowledge, KnownAccess, MemoryAccess, StallCause,
};
use crate::collections::map::Map;
use crate::collections::order::Order;
use crate::thresholds::*;

/// The addresses and counts of one window's samples.
#[derive(Default)]
pub(super) struct AddressSpread {
    /// The size of a core's own cache.
    cache_bytes: u64,
    /// By instruction and node, and by thread or for all. Sorted.
    addresses: Map<(u64, NodeId, Option<ThreadId>), Vec<u64>>,
    /// The same for loads that overwrite their address, from samples that fell just before them.
    upcoming_load: Map<(u64, NodeId, ThreadId), Vec<u64>>,
    /// The samples that landed at an address, in one node or in all.
    by_address: Map<(u64, Option<NodeId>), u32>,
    by_line: Map<u64, u32>,
    /// The samples at the first load from a cache line, and at the later ones.
    streams: Map<(NodeId, u8), (f64, f64)>,
}

impl AddressSpread {
    pub(super) fn new(window: &[WindowSample], cache_bytes: u64) -> Self {
        let mut spread = Self { cache_bytes, ..Self::default() };
        for entry in window {
            for node in [Some(entry.node), None] {
                *spread.by_address.get_or_default((entry.sampled_at, node)) += 1;
            }
            if let Some(KnownAccess { code, address, .. }) = entry.decoded.upcoming_load {
                spread.upcoming_load.get_or_default((code, entry.node, entry.thread)).push(address);
            }
            let Some(address) = entry.address() else { continue };
            *spread.by_line.get_or_default(address / CACHE_LINE_BYTES) += 1;
            for thread in [Some(entry.thread), None] {
                spread
                    .addresses
                    .get_or_default((entry.decoded.code, entry.node, thread))
                    .push(address);
            }
        }
        let lists = spread.addresses.values_mut().chain(spread.upcoming_load.values_mut());
        lists.for_each(|addresses| addresses.order_by(u64::cmp));
        for entry in window {
            if let StallCause::Access(MemoryAccess {
                pattern: AccessPattern::Stream { loads, is_first },
                ..
            }) = entry.decoded.cause
                && spread.is_wide(entry) == Some(true)
            {
                let (first, later) = spread.streams.get_or_default((entry.node, loads));
                *(if is_first { first } else { later }) += 1.0;
            }
        }
        spread
    }

    /// Whether an access was one of many over more memory than the cache holds, if that can be told.
    ///
    /// It goes by the gaps next to its own address. So a few small tables that lie far apart are
    /// not taken for a large one, and nor is the hot part of a large one.
    pub(super) fn is_wide(&self, entry: &WindowSample) -> Option<bool> {
        match entry.decoded.cause {
            StallCause::Access(MemoryAccess { pattern: AccessPattern::Fixed, .. }) => {
                return Some(false);
            }
            StallCause::Access(MemoryAccess { pattern: AccessPattern::Block(left), .. })
                if left >= self.cache_bytes =>
            {
                return Some(true);
            }
            _ => {}
        }
        let address = entry.address()?;
        let of = |thread, fewest| {
            self.addresses
                .get(&(entry.decoded.code, entry.node, thread))
                .filter(|all| all.len() >= fewest)
        };
        let Some(all) =
            of(Some(entry.thread), MIN_THREAD_ADDRESSES).or_else(|| of(None, MIN_POOLED_ADDRESSES))
        else {
            return (self.by_line[&(address / CACHE_LINE_BYTES)] > 1).then_some(false);
        };
        Some(is_among_many(all, all.partition_point(|&other| other < address), self.cache_bytes))
    }

    /// The same for an access whose address is lost, by a random one that its instruction had at
    /// another time.
    fn was_wide(&self, entry: &WindowSample) -> Option<bool> {
        let all = self.upcoming_load.get(&(entry.decoded.code, entry.node, entry.thread))?;
        let any = (entry.at.0.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as usize % all.len();
        (all.len() >= MIN_THREAD_ADDRESSES).then(|| is_among_many(all, any, self.cache_bytes))
    }

    /// Whether all of an instruction's samples on this thread were at one address.
    pub(super) fn stays(&self, entry: &WindowSample) -> bool {
        let own = self.addresses.get(&(entry.decoded.code, entry.node, Some(entry.thread)));
        own.is_some_and(|all| all.len() >= MIN_THREAD_ADDRESSES && all.first() == all.last())
    }

    /// The share of a sample that was a miss, if that can be told.
    pub(super) fn missed(&self, entry: &WindowSample, access: &MemoryAccess) -> Option<f64> {
        match (access.address_known, access.pattern) {
            (AddressKnowledge::Small, _) => Some(0.0),
            (AddressKnowledge::From(_) | AddressKnowledge::Unknown, _) => {
                Some(match self.was_wide(entry) {
                    Some(true) => self.beyond(entry, HIT_SAMPLE_RATIO, 0),
                    Some(false) => 0.0,
                    None => self.beyond_any_hit(entry),
                })
            }
            _ if !self.is_wide(entry)? => Some(0.0),
            // Only the first load from a line can miss, and the others show what a hit costs.
            (_, AccessPattern::Stream { is_first: false, .. }) => Some(0.0),
            (_, AccessPattern::Stream { loads, .. }) => {
                let (first, later) = self.streams[&(entry.node, loads)];
                Some((1.0 - later / f64::from(loads - 1) / first).max(0.0))
            }
            (_, AccessPattern::Block(_)) => Some(1.0),
            (
                _,
                AccessPattern::Creep
                | AccessPattern::Still
                | AccessPattern::Stride(..CACHE_LINE_BYTES),
            ) => Some(self.beyond(entry, LOCAL_HIT_SAMPLE_RATIO, 0)),
            _ => Some(self.beyond(entry, HIT_SAMPLE_RATIO, 0)),
        }
    }

    /// The share of the samples at an address that even the slowest hit would not draw.
    pub(super) fn beyond_any_hit(&self, entry: &WindowSample) -> f64 {
        // One is added to the neighbours' count, so that a handful of samples prove nothing.
        self.beyond(entry, MAX_HIT_SAMPLE_RATIO, 1)
    }

    fn beyond(&self, entry: &WindowSample, times_the_usual: f64, more: u32) -> f64 {
        let neighbours = &entry.decoded.neighbours;
        let counts = |node| {
            let count = |sampled_at: &u64| self.by_address.get(&(*sampled_at, node));
            let near: u32 = neighbours.iter().filter_map(count).sum();
            (self.by_address[&(entry.sampled_at, node)], near)
        };
        // The same code may hit in one probe and miss in another, so a node is judged alone if it can be.
        let (own, near) = Some(counts(Some(entry.node)))
            .filter(|(own, near)| u64::from(own + near) >= ENOUGH_SAMPLES)
            .unwrap_or_else(|| counts(None));
        let usual =
            f64::from(near + more) / neighbours.len().max(MIN_NEIGHBOUR_INSTRUCTIONS) as f64;
        (1.0 - times_the_usual * usual / f64::from(own)).max(0.0)
    }
}

/// Whether the gaps next to the address `at` are those of addresses over more than the cache holds.
fn is_among_many(sorted: &[u64], at: usize, cache_bytes: u64) -> bool {
    let gaps = (sorted.len() / ADDRESSES_PER_GAP).clamp(1, MAX_DENSITY_GAPS);
    let near = &sorted[at.saturating_sub(gaps)..sorted.len().min(at + gaps + 1)];
    let narrowest = near.windows(gaps + 1).map(|run| run[gaps] - run[0]).min();
    let gap = narrowest.unwrap_or(0) / gaps as u64;
    gap.saturating_mul(sorted.len() as u64) > cache_bytes
        && !is_isolated_table(sorted, at, gap, cache_bytes)
}

/// Whether the address `at`, whose neighbours lie a `gap` apart, is in a small table far from others.
fn is_isolated_table(sorted: &[u64], at: usize, gap: u64, cache_bytes: u64) -> bool {
    let is_boundary = |pair: &[u64]| {
        pair[1] - pair[0] > gap.max(CACHE_LINE_BYTES).saturating_mul(TABLE_BOUNDARY_RATIO)
    };
    let is_within =
        |pair: &&[u64]| !is_boundary(pair) && pair[0].abs_diff(sorted[at]) <= cache_bytes;
    let first = at - sorted[..=at].windows(2).rev().take_while(is_within).count();
    let last = at + sorted[at..].windows(2).take_while(is_within).count();
    last - first + 1 >= MIN_TABLE_ADDRESSES
        && sorted[last] - sorted[first] <= cache_bytes / CACHE_PER_SAMPLED_TABLE_RATIO
}
