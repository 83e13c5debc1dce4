//! Sums the classified samples by node, by instruction, by data and by cache line, in bounded
//! memory.

use std::ops::AddAssign;

use pdbg_core::record::{NodeId, StackId, ThreadId};

use super::contention_cost::ContentionCost;
use super::decoded_sample::{AccessPattern, KnownAccess, StallCause};
use super::owners::DataOwner;
use super::usage::{DataUsage, ThreadDataUsage};
use super::{InstructionSite, WindowSample};
use crate::collections::map::{Map, Set};
use crate::thresholds::*;

pub(super) enum SampleVerdict<'a> {
    /// This share of the sample was a miss.
    Missed(f64),
    Faulted,
    /// Too few samples fell on its access to tell.
    Unjudged,
    /// `rival` is the other thread's sample, and the index of its access.
    Contended {
        rival: (&'a WindowSample, usize),
        is_true: bool,
        cost: ContentionCost,
    },
}

/// Some samples, and the nanoseconds that they stand for.
#[derive(Clone, Copy, Default)]
pub struct StallTotals {
    pub samples: u64,
    pub all: f64,
    pub stalled: f64,
    /// Part of `stalled`.
    pub faulted: f64,
    /// Part of `stalled`.
    pub contended: f64,
    pub unjudged: f64,
}

impl AddAssign for StallTotals {
    #[inline(never)]
    fn add_assign(&mut self, other: Self) {
        self.samples += other.samples;
        self.all += other.all;
        self.stalled += other.stalled;
        self.faulted += other.faulted;
        self.contended += other.contended;
        self.unjudged += other.unjudged;
    }
}

/// One thread's access to some bytes of a contended line.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ThreadAccess {
    pub address: u64,
    pub size: u8,
    pub thread: ThreadId,
    pub writes: bool,
    pub is_atomic: bool,
    pub site: InstructionSite,
    pub owner: DataOwner,
    /// From the start of its data, where that is known.
    pub offset: Option<u64>,
}

impl ThreadAccess {
    fn new(entry: &WindowSample, touch: usize) -> Self {
        let (byte, touch) = (entry.accessed_data[touch], entry.decoded.accesses[touch]);
        Self {
            address: touch.address,
            size: touch.size,
            thread: entry.row,
            writes: touch.writes,
            is_atomic: touch.is_atomic,
            site: InstructionSite { location: entry.location, code: touch.code },
            owner: byte.owner,
            offset: byte.offset,
        }
    }
}

#[derive(Clone, Default)]
pub struct ContendedLine {
    pub usage: DataUsage,
    /// The part of its stalls that was true sharing.
    pub true_sharing: f64,
    /// By the access that stalled, and the one that took the line.
    pub stalls: Map<(ThreadAccess, ThreadAccess), f64>,
}

/// The stalls of one instruction on one piece of data, due to accesses to another, over all cache
/// lines.
#[derive(Clone, Default)]
pub struct ContendedAccess {
    pub samples: u64,
    pub stalled: f64,
    /// The part that would go with the contention.
    pub cost: f64,
    /// The part of `cost` that a loop's counter timed.
    pub timed: f64,
    pub threads: Set<ThreadId>,
    pub lines: Set<u64>,
    /// An access that stalled, and the one that took its line. They are on one line if any such
    /// pair was seen.
    pub example: Option<(ThreadAccess, ThreadAccess)>,
}

#[derive(Clone, Default)]
pub struct StallTables {
    /// By the first thread of each row.
    pub nodes: Map<ThreadId, Map<NodeId, StallTotals>>,
    /// With the pattern in which the instruction last missed.
    pub sites: Map<InstructionSite, (StallTotals, Option<AccessPattern>)>,
    /// With the instruction that the latest sample in each stalled on.
    pub stacks: Map<StackId, (StallTotals, Option<InstructionSite>)>,
    /// A copy from one piece of data to another is charged to the pair.
    pub data: Map<(DataOwner, Option<DataOwner>), DataUsage>,
    pub lines: Map<u64, ContendedLine>,
    /// By whether the sharing is true, the instruction and data that stalled, and the other
    /// thread's data.
    pub contended_accesses: Map<(bool, InstructionSite, DataOwner, DataOwner), ContendedAccess>,
}

impl StallTables {
    /// Adds a sample. `max_threads` are told apart among those that contend in one access.
    pub(super) fn add(
        &mut self,
        entry: &WindowSample,
        verdict: &SampleVerdict<'_>,
        max_threads: usize,
    ) {
        let (all, site) =
            (entry.weight, InstructionSite { location: entry.location, code: entry.decoded.code });
        let one = StallTotals { samples: 1, all, ..StallTotals::default() };
        let totals = match *verdict {
            SampleVerdict::Missed(share) => StallTotals { stalled: share * all, ..one },
            SampleVerdict::Faulted => StallTotals { stalled: all, faulted: all, ..one },
            SampleVerdict::Unjudged => StallTotals { unjudged: all, ..one },
            SampleVerdict::Contended { rival, is_true, cost } => {
                self.add_conflict(entry, rival, is_true, cost, max_threads);
                StallTotals { stalled: all, contended: all, ..one }
            }
        };
        *self.nodes.get_or_default(entry.row).get_or_default(entry.node) += totals;
        let (sum, pattern) =
            self.sites.get_evicting(MAX_STALL_SITES, site, |(totals, _)| totals.all);
        *sum += totals;
        if let (StallCause::Access(access), true) = (entry.decoded.cause, totals.stalled > 0.0) {
            *pattern = Some(access.pattern);
        }
        let (sum, latest) =
            self.stacks.get_evicting(MAX_STALL_SITES, entry.stack, |(totals, _)| totals.all);
        *sum += totals;
        *latest = Some(site);
        self.add_data(entry, site, totals);
    }

    fn add_data(&mut self, entry: &WindowSample, site: InstructionSite, totals: StallTotals) {
        let is_named = |owner| !matches!(owner, DataOwner::UsedBy(..));

        let is_held = !matches!(entry.decoded.cause, StallCause::Computing);
        let mut key = (entry.data.owner, None);
        if is_held && (totals.stalled > 0.0 || is_named(key.0)) {
            if let Some((access, _)) = entry.decoded.stalled_access()
                && matches!(access.pattern, AccessPattern::Block(_))
            {
                let other = entry.accessed_data.get(1).map(|byte| byte.owner);
                key.1 = other.filter(|&other| other != key.0);
            }
            let usage = self.data.get_evicting(MAX_STALL_DATA, key, DataUsage::cost);
            let (index, items) = entry.data.item.filter(|_| key.1.is_none()).unzip();
            usage.samples += 1;
            usage.stalled += totals.stalled;
            usage.contended += totals.contended;
            usage.items = usage.items.max(items);
            usage.add_site(site, totals.stalled);
            usage.add_user(entry.row, &ThreadDataUsage::stalling(totals.stalled, index));
        }
        for (touch, byte) in entry.decoded.accesses.iter().zip(&entry.accessed_data) {
            let key = if byte.owner == key.0 { key } else { (byte.owner, None) };
            if is_named(byte.owner) || self.data.contains_key(&key) {
                let user = ThreadDataUsage::accessing(touch.address, touch.writes, entry.at);
                self.data
                    .get_evicting(MAX_STALL_DATA, key, DataUsage::cost)
                    .add_user(entry.row, &user);
            }
        }
    }

    fn add_conflict(
        &mut self,
        entry: &WindowSample,
        rival: (&WindowSample, usize),
        is_true: bool,
        cost: ContentionCost,
        max_threads: usize,
    ) {
        let (weight, pair) =
            (entry.weight, (ThreadAccess::new(entry, 0), ThreadAccess::new(rival.0, rival.1)));
        let (line, rivals_line) =
            (pair.0.address / CACHE_LINE_BYTES, pair.1.address / CACHE_LINE_BYTES);
        let key = (is_true, pair.0.site, pair.0.owner, pair.1.owner);
        let contended =
            self.contended_accesses
                .get_evicting(MAX_CONTENDED_ACCESSES, key, |contended| contended.stalled);
        contended.samples += 1;
        contended.stalled += weight;
        contended.cost += weight * cost.share;
        contended.timed += if cost.is_timed { weight * cost.share } else { 0.0 };
        contended.threads.insert_within(max_threads, entry.thread);
        contended.lines.insert_within(MAX_CONTENTION_DETAILS, line);
        if line != rivals_line {
            contended.example.get_or_insert(pair);
            return;
        }
        contended.example = Some(pair);

        let hot = self.lines.get_evicting(MAX_CONTENDED_LINES, line, |line| line.usage.stalled);
        hot.usage.samples += 1;
        hot.usage.stalled += weight;
        hot.usage.contended += weight;
        hot.true_sharing += if is_true { weight } else { 0.0 };
        let writes_it =
            |touch: &&KnownAccess| touch.address / CACHE_LINE_BYTES == line && touch.writes;
        let writes = entry.decoded.accesses.iter().find(writes_it).is_some();
        for (party, writes) in [(pair.0, writes), (pair.1, pair.1.writes)] {
            hot.usage.add_user(
                party.thread,
                &ThreadDataUsage::accessing(party.address, writes, entry.at),
            );
        }
        if let Some(stalled) = hot.stalls.get_within(MAX_CONTENTION_DETAILS, pair) {
            *stalled += weight;
        }
    }

    pub(super) fn regroup(&mut self, thread: ThreadId, row: ThreadId) {
        for (node, totals) in self.nodes.remove(&thread).unwrap_or_default().into_vec() {
            *self.nodes.get_or_default(row).get_or_default(node) += totals;
        }
    }
}
