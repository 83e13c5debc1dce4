//! The counters behind a node's [`SyncStats`], which its thread writes and the collector reads.

use std::panic::Location;

use crate::Nanos;
use crate::call_tree::NodeIndex;
use crate::memory::{Arena, AtomicOptionRef, Counter, List, list_node};
use crate::record::{GapBucket, GapKind, SyncCount, SyncStats, SyncTime};

pub(super) type Line = &'static Location<'static>;

const GAP_KINDS: [GapKind; 4] = [
    GapKind::Retry,
    GapKind::RewaitHoldingLock,
    GapKind::RewaitAfterUnlock,
    GapKind::BarrierArrival,
];

pub(crate) struct SyncCounters {
    pub(crate) node: NodeIndex,
    counts: [Counter; SyncCount::Wakes as usize + 1],
    times: [Counter; SyncTime::Broadcasts as usize + 1],
    /// By kind. Each is allocated at its first gap, which most nodes never have.
    gaps: [AtomicOptionRef<GapHistogram>; GAP_KINDS.len()],
    pub(super) line: AtomicOptionRef<Location<'static>>,
    older: List<Self>,
}
list_node!(SyncCounters, older);

pub(super) type GapHistogram = [GapCounters; GapBucket::BOUNDS.len()];

/// The counters behind a [`GapBucket`].
#[derive(Default)]
pub(super) struct GapCounters {
    count: Counter,
    length: Counter,
    pub(super) cost: Counter,
    /// A cost that counts only if the thread gets the lock. The collector does not read it.
    pub(super) pending_cost: Counter,
    pub(super) line: AtomicOptionRef<Location<'static>>,
}

impl SyncCounters {
    pub(super) fn new(node: NodeIndex) -> Self {
        let (counts, times) = ([const { Counter::new() }; _], [const { Counter::new() }; _]);
        let gaps = [const { AtomicOptionRef::new() }; _];
        Self { node, counts, times, gaps, line: AtomicOptionRef::new(), older: List::new() }
    }

    /// Adds to a count, and returns the sum.
    pub(super) fn count(&self, what: SyncCount, more: u64) -> u64 {
        self.counts[what as usize].add(more);
        self.counts[what as usize].get()
    }

    /// The lock's node counts this, and only the collector copies it here.
    pub(crate) fn set_read_only_blocking(&self, time: Nanos) {
        self.times[SyncTime::BehindReadOnlyHolds as usize].set(time.0);
    }

    pub(super) fn time(&self, what: SyncTime, more: Nanos) {
        self.times[what as usize].add_time(more);
    }

    /// The histogram of `kind`, if there has been such a gap.
    pub(super) fn gaps(&self, kind: GapKind) -> Option<&'static GapHistogram> {
        self.gaps[kind as usize].get()
    }

    /// Counts a gap that `threads` had, and returns its bucket, unless it is too long to be
    /// recorded.
    pub(super) fn add_gap(
        &self,
        kind: GapKind,
        gap: Nanos,
        threads: u64,
        arena: &Arena,
    ) -> Option<&'static GapCounters> {
        if gap >= kind.recorded_under() {
            return None;
        }
        if self.gaps(kind).is_none() {
            let histogram = arena.slice(GapBucket::BOUNDS.len(), GapCounters::default)?;
            self.gaps[kind as usize].set(histogram.as_array()?);
        }
        let bucket = &self.gaps(kind)?[GapBucket::index_of(gap)];
        bucket.count.add(1);
        bucket.length.add_time(gap.times(threads));
        Some(bucket)
    }

    /// The increase since `reported`, if there is any. It is added to `reported`.
    pub(crate) fn gain(&self, reported: &mut SyncStats) -> Option<SyncStats> {
        let position = |line: Line| (line.file(), line.line());
        let mut gain = SyncStats::default();
        for (index, counter) in self.counts.iter().enumerate() {
            gain.counts[index] = counter.get() - reported.counts[index];
        }
        for (index, counter) in self.times.iter().enumerate() {
            gain.times[index] = counter.time() - reported.times[index];
        }
        for kind in GAP_KINDS {
            let Some(histogram) = self.gaps(kind) else { continue };
            for (now, under) in histogram.iter().zip(GapBucket::BOUNDS) {
                let none = GapBucket { under, ..GapBucket::of(kind, 0, Nanos::ZERO, Nanos::ZERO) };
                let before = reported.gaps(kind).find(|it| it.under == under).unwrap_or(&none);
                let more = GapBucket {
                    count: now.count.get() - before.count,
                    length: now.length.time() - before.length,
                    cost: now.cost.time() - before.cost,
                    ..none
                };
                if more != none {
                    gain.add_gaps(GapBucket { line: now.line.get().map(position), ..more });
                }
            }
        }
        let line = self.line.get().map(position);
        let has_changed = gain != SyncStats::default() || line != reported.line;
        gain.line = line;
        *reported += &gain;
        has_changed.then_some(gain)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_gap_is_reported_once_in_the_bucket_of_its_length() {
        let (counters, arena) = (SyncCounters::new(NodeIndex(1)), Arena::new());
        let mut reported = SyncStats::default();
        let mut rounds = |gaps: &[u64]| {
            for &gap in gaps {
                counters.add_gap(GapKind::BarrierArrival, Nanos(gap), 500, &arena);
            }
            let gain = counters.gain(&mut reported)?;
            let buckets = gain.gaps(GapKind::BarrierArrival);
            Some(buckets.map(|it| (it.under.0, it.count, it.length.0 / 500)).collect::<Vec<_>>())
        };
        assert_eq!(rounds(&[100, 999, 1_000]), Some(vec![(1_000, 2, 1_099), (2_000, 1, 1_000)]));
        assert_eq!(rounds(&[1_500, 19_999]), Some(vec![(2_000, 1, 1_500), (20_000, 1, 19_999)]));
        assert_eq!(rounds(&[20_000]), None);
    }
}
