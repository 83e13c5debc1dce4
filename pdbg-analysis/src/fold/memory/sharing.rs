//! Finds the samples that waited for a cache line which another thread kept taking.
//!
//! The kernel ticks on all cores at once, so the samples of one tick show what ran side by side.

use std::ops::RangeInclusive;

use pdbg_core::Nanos;
use pdbg_core::record::ThreadId;

use super::WindowSample;
use super::decoded_sample::{AccessPattern, KnownAccess};
use super::spread::AddressSpread;
use crate::collections::CollectVec;
use crate::collections::map::{Map, Set};
use crate::collections::order::Order;
use crate::thresholds::*;

/// A sample's access, and a write by another thread that took its line away. For a write whose
/// line is only read by others, it is one of those reads.
#[derive(Clone, Copy)]
pub(super) struct LineConflict {
    /// The indexes of the other thread's sample, and of its access in that.
    pub(super) rival: (usize, usize),
    /// The threads use the same bytes.
    pub(super) is_true: bool,
}

type TickNumber = u32;

/// Whether a tick is in a `span`, or next to it.
fn is_about(span: &RangeInclusive<TickNumber>, tick: TickNumber) -> bool {
    (span.start().saturating_sub(1)..=span.end() + 1).contains(&tick)
}

/// What one thread did with one line.
struct LineUser {
    thread: ThreadId,
    used: RangeInclusive<TickNumber>,
    written: Option<RangeInclusive<TickNumber>>,
    /// The ticks that found it at the line.
    visits: Vec<TickNumber>,
    /// The indexes of the sample and the access of its latest write, or else of its latest read.
    example: (usize, usize),
    /// Masks of the bytes that its latest sample used, and that it wrote.
    bytes: (u64, u64),
    /// The index of that sample.
    latest_sample: usize,
}

#[derive(Default)]
struct LineUsage {
    users: Vec<LineUser>,
    /// The index of each thread in `users`.
    indexes: Map<ThreadId, usize>,
    /// Indexes of users, with the most recent last. While samples are added, only the latest few.
    recent: Vec<usize>,
    /// Those of them that wrote, once all samples have been added.
    writers: Vec<usize>,
    overlaps: ByteOverlaps,
}

/// How often a sample used the same bytes as the one before it, out of how many pairs: for samples
/// of another thread, and of its own.
#[derive(Clone, Copy, Default)]
struct ByteOverlaps {
    others: (u32, u32),
    own: (u32, u32),
}

impl ByteOverlaps {
    fn add(&mut self, more: Self) {
        let sum = |a: (u32, u32), b: (u32, u32)| (a.0 + b.0, a.1 + b.1);
        *self = Self { others: sum(self.others, more.others), own: sum(self.own, more.own) };
    }

    fn rate((same, all): (u32, u32)) -> f64 {
        f64::from(same) / f64::from(all.max(1))
    }

    /// Whether there are pairs enough for true sharing to have shown.
    fn are_conclusive(self) -> bool {
        Self::rate(self.own) * f64::from(self.others.1) >= f64::from(MIN_TYPICAL_SAMPLES)
    }

    /// Under false sharing a thread comes back to its own bytes, and hardly ever to another's.
    fn are_true(self) -> bool {
        // In a table even a thread's own samples seldom meet, so where pairs are few, one that meets is
        // much evidence, and the two rates are too rough to compare.
        let is_table = !is_most(self.own.0.into(), self.own.1.into());
        let both = Self::rate((self.own.0 + self.others.0, self.own.1 + self.others.1));
        if is_table && both * f64::from(self.others.1) < f64::from(MIN_TYPICAL_SAMPLES) {
            return self.others.0 > 0;
        }
        self.others.0 >= MIN_SAME_BYTES_PAIRS
            && Self::rate(self.others) >= SUBSTANTIAL_SHARE * Self::rate(self.own)
    }
}

/// Which threads, and which code, each tick found running.
#[derive(Default)]
struct TickIndex {
    of_entry: Vec<TickNumber>,
    running: Map<ThreadId, Vec<TickNumber>>,
    /// For each loop the ticks that found it, with a thread, or with `None` if several ran it.
    loops: Map<u64, Map<TickNumber, Option<ThreadId>>>,
    /// The ticks that found more than one thread.
    parallel: Set<TickNumber>,
    verdicts: Map<(u64, u64), bool>,
}

impl TickIndex {
    fn new(window: &[WindowSample], machine: Machine) -> Self {
        let (mut ticks, mut tick, mut began) = (Self::default(), 0, Nanos::ZERO);
        for entry in window {
            if entry.at - began > machine.same_tick() || ticks.found(entry.thread, tick) {
                (tick, began) = (tick + 1, entry.at);
            } else {
                ticks.parallel.insert(tick);
            }
            ticks.of_entry.push(tick);
            ticks.running.get_or_default(entry.thread).push(tick);
            for touch in &entry.decoded.accesses {
                let found = ticks.loops.get_or_default(touch.code / SAME_LOOP_BYTES);
                let thread = found.get_or_insert(tick, Some(entry.thread));
                *thread = thread.filter(|&thread| thread == entry.thread);
            }
        }
        ticks
    }

    fn found(&self, thread: ThreadId, tick: TickNumber) -> bool {
        self.count(thread, &(tick..=tick)) > 0
    }

    /// Whether a thread had begun by then, and not yet ended.
    fn was_alive(&self, thread: ThreadId, tick: TickNumber) -> bool {
        self.count(thread, &(0..=tick)) > 0 && self.count(thread, &(tick..=TickNumber::MAX)) > 0
    }

    /// How many ticks of a `span` found a thread running.
    fn count(&self, thread: ThreadId, span: &RangeInclusive<TickNumber>) -> usize {
        let ticks = self.running.get(&thread).map_or(&[][..], Vec::as_slice);
        ticks.partition_point(|tick| tick <= span.end())
            - ticks.partition_point(|tick| tick < span.start())
    }

    /// Whether two instructions ran at once, and not in turns, as under a lock or between barriers.
    fn side_by_side(&mut self, a: u64, b: u64) -> bool {
        let Self { loops, parallel, verdicts, .. } = self;
        let (a, b) = (a / SAME_LOOP_BYTES, b / SAME_LOOP_BYTES);
        *verdicts.get_or_insert_with((a, b), || {
            let (a, b) = (&loops[&a], &loops[&b]);
            let differ = |(tick, one): &&(TickNumber, Option<ThreadId>)| {
                b.get(tick).is_some_and(|other| other.is_none() || other != one)
            };
            let both = a.iter().filter(differ).count() as u32;
            let [a, b] = [a, b].map(|of| of.keys().filter(|tick| parallel.contains(tick)).count());
            let chance = (a * b) as f64 / parallel.len().max(1) as f64;
            both >= MIN_SHARED_TICKS
                && f64::from(both) >= LOOP_COINCIDENCE_SHARE * chance.min((a.min(b)) as f64)
        })
    }
}

fn lines(window: &[WindowSample], ticks: &TickIndex) -> Map<u64, LineUsage> {
    let mut lines = Map::<u64, LineUsage>::default();
    for (index, (entry, &tick)) in window.iter().zip(&ticks.of_entry).enumerate() {
        let accesses = &entry.decoded.accesses;
        for (first, touch) in accesses.iter().enumerate() {
            let is_here = |other: &KnownAccess| {
                other.address / CACHE_LINE_BYTES == touch.address / CACHE_LINE_BYTES
            };
            if accesses[..first].iter().any(is_here) {
                continue;
            }
            let mask = |only_writes: bool| {
                let those = accesses.iter().filter(|t| is_here(t) && (t.writes || !only_writes));
                those.fold(0, |all, t| {
                    all | u64::MAX >> (CACHE_LINE_BYTES - u64::from(t.size))
                        << (t.address % CACHE_LINE_BYTES)
                })
            };
            let write = accesses.iter().position(|other| is_here(other) && other.writes);
            let new = LineUser {
                thread: entry.thread,
                used: tick..=tick,
                written: write.map(|_| tick..=tick),
                visits: vec![tick],
                example: (index, write.unwrap_or(first)),
                bytes: (mask(false), mask(true)),
                latest_sample: index,
            };
            lines
                .get_or_default(touch.address / CACHE_LINE_BYTES)
                .add(new, |thread| ticks.was_alive(thread, tick));
        }
    }
    lines.values_mut().for_each(LineUsage::order_users);
    lines
}

impl LineUsage {
    fn add(&mut self, mut new: LineUser, is_alive: impl Fn(ThreadId) -> bool) {
        let count = |(same, all): &mut (u32, u32), overlap: u64| {
            (*same, *all) = (*same + u32::from(overlap != 0), *all + 1);
        };
        let (used, written) = new.bytes;
        let index = *self.indexes.get_or_insert(new.thread, self.users.len());
        if let Some(own) = self.users.get_mut(index) {
            own.visits.append(&mut new.visits);
            new.visits = std::mem::take(&mut own.visits);
            count(&mut self.overlaps.own, own.bytes.0 & used);
            new.used = *own.used.start()..=*new.used.end();
            if let Some(before) = own.written.take() {
                new.example = if written == 0 { own.example } else { new.example };
                new.written = Some(*before.start()..=*new.written.unwrap_or(before.clone()).end());
            }
        }
        self.recent.retain(|&other| other != index);
        // A thread that has ended may have handed its bytes on to this one.
        let other = self
            .recent
            .iter()
            .map(|&other| &self.users[other])
            .rfind(|other| is_alive(other.thread));
        if let Some(other) = other.filter(|other| other.bytes.1 | written != 0) {
            count(&mut self.overlaps.others, other.bytes.0 & written | other.bytes.1 & used);
        }
        match self.users.get_mut(index) {
            Some(own) => *own = new,
            None => self.users.push(new),
        }
        if self.recent.len() == MAX_LATEST_LINE_USERS {
            self.recent.remove(0);
        }
        self.recent.push(index);
    }

    fn order_users(&mut self) {
        let users = &self.users;
        if self.recent.len() < users.len() {
            self.recent = (0..users.len()).collect_vec();
            self.recent.order_by_key(|&index| users[index].latest_sample);
        }
        self.writers.clone_from(&self.recent);
        self.writers.retain(|&index| users[index].written.is_some());
    }

    /// Whether so few pairs of samples are from different threads that the line cannot be judged alone.
    fn is_sparse(&self) -> bool {
        self.overlaps.others.1 < MIN_LINE_PAIRS
    }

    /// The ticks that found `thread`, which must be a user, at the line.
    fn visits_of(&self, thread: ThreadId) -> &[TickNumber] {
        &self.users[self.indexes[&thread]].visits
    }

    /// Whether a rival of `thread` would have shown, since the thread has many samples here, or since
    /// the line has many and they seldom follow another thread's.
    fn speaks_for_itself(&self, thread: ThreadId) -> bool {
        self.visits_of(thread).len() > MIN_LINE_PAIRS as usize
            || (self.is_sparse() && self.overlaps.own.1 >= MIN_LINE_PAIRS)
    }

    /// Whether the other samples of `thread` show it at the line about then. That is the control for
    /// [`Self::rivals`]: on a line that threads share, a rival shows at least as often.
    fn shows_own_use(&self, thread: ThreadId, tick: TickNumber) -> bool {
        let others = || self.visits_of(thread).iter().filter(|&&visit| visit != tick);
        let span = others().next().zip(others().next_back());
        span.is_some_and(|(&first, &last)| is_about(&(first..=last), tick))
    }

    /// The other threads that were using the line about then, in a way that invalidates it for
    /// `thread`.
    fn rivals(&self, thread: ThreadId, tick: TickNumber) -> impl Iterator<Item = &LineUser> {
        let covers = move |span: &RangeInclusive<TickNumber>| is_about(span, tick);
        let writes = move |user: &LineUser| user.written.as_ref().is_some_and(covers);
        let is_writer = self.indexes.get(&thread).is_some_and(|&own| writes(&self.users[own]));
        let user = |&index: &usize| &self.users[index];
        let writers = self.writers.iter().rev().map(user).filter(move |user| writes(user));
        let readers = self.recent.iter().rev().take_while(move |_| is_writer).map(user);
        let all = writers.chain(readers.filter(move |user| covers(&user.used)));
        all.filter(move |user| user.thread != thread)
    }
}

/// How often one tick found two threads at one line, and how often it would have by chance.
#[derive(Clone, Copy, Default)]
struct Coincidences {
    seen: f64,
    by_chance: f64,
}

impl Coincidences {
    /// For one sample, at whose `tick` the `rival` was running.
    fn with(rival: &LineUser, tick: TickNumber, ticks: &TickIndex) -> Self {
        // The visits that begin and end a span are there by definition, so they say nothing of its
        // density.
        let [visits, all] = [rival.visits.len(), ticks.count(rival.thread, &rival.used)]
            .map(|count| count.saturating_sub(2));
        let met = rival.visits.binary_search(&tick).is_ok();
        Self { seen: f64::from(u8::from(met)), by_chance: visits as f64 / all.max(1) as f64 }
    }

    fn add(&mut self, more: Self) {
        self.seen += more.seen;
        self.by_chance += more.by_chance;
    }

    /// Whether the threads avoid each other, if there are samples enough to tell.
    fn are_avoided(self) -> Option<bool> {
        (self.by_chance >= f64::from(MIN_TYPICAL_SAMPLES))
            .then_some(self.seen < COINCIDENCE_SHARE * self.by_chance)
    }
}

/// What an instruction's samples have shown, over all cache lines.
#[derive(Default)]
struct InstructionHistory {
    conflicts: u32,
    /// Its samples on sparse lines that had a rival.
    sparse_conflicts: u32,
    /// Those that had none, though their own thread's use showed.
    sparse_quiet: u32,
    /// Its latest rival, and the latest of any other thread: the thread, its sample and its access.
    rivals: [Option<(ThreadId, (usize, usize))>; 2],
    overlaps: ByteOverlaps,
    coincidences: Coincidences,
    lines: Set<u64>,
}

impl InstructionHistory {
    fn note_rival(&mut self, rival: &LineUser) {
        let before = self.rivals[0].replace((rival.thread, rival.example));
        self.rivals[1] = before.filter(|it| it.0 != rival.thread).or(self.rivals[1]);
    }

    /// An access that stands for what took the line from `thread`, where no sample shows that.
    fn rival_of(&self, thread: ThreadId) -> Option<(usize, usize)> {
        self.rivals.iter().flatten().find(|it| it.0 != thread).map(|it| it.1)
    }

    /// Whether its samples are to be taken for contended where their own line cannot tell.
    fn is_contended(&self) -> bool {
        self.conflicts >= MIN_TYPICAL_SAMPLES
            && self.sparse_conflicts >= self.sparse_quiet / MAX_UNCONTENDED_RATIO
    }
}

/// The conflict of each sample, if it has one.
pub(super) fn find_conflicts(
    window: &[WindowSample],
    spread: &AddressSpread,
    machine: Machine,
) -> Vec<Option<LineConflict>> {
    let mut ticks = TickIndex::new(window, machine);
    if ticks.parallel.len() < MIN_SHARED_TICKS as usize {
        return vec![None; window.len()];
    }
    let lines = lines(window, &ticks);
    let mut histories = Map::<u64, InstructionHistory>::default();
    let mut coincidences = Map::<u64, Coincidences>::default();
    let mut rival_of = |(index, entry): (usize, &WindowSample)| {
        let ((access, touch), tick) = (entry.decoded.stalled_access()?, ticks.of_entry[index]);
        let line = &lines[&(touch.address / CACHE_LINE_BYTES)];
        let history = histories.get_or_default(access.first_copy);
        let coincidences = coincidences.get_or_default(touch.address / CACHE_LINE_BYTES);
        if let Some(user) =
            line.rivals(entry.thread, tick).find(|user| ticks.found(user.thread, tick))
        {
            let one = Coincidences::with(user, tick, &ticks);
            [&mut history.coincidences, coincidences].into_iter().for_each(|sum| sum.add(one));
        }
        let rival = line.rivals(entry.thread, tick).find(|user| {
            let code = window[user.example.0].decoded.accesses[user.example.1].code;
            ticks.found(user.thread, tick) && ticks.side_by_side(touch.code, code)
        });
        history.conflicts += u32::from(rival.is_some());
        if line.is_sparse() {
            history.sparse_conflicts += u32::from(rival.is_some());
            history.sparse_quiet +=
                u32::from(rival.is_none() && line.shows_own_use(entry.thread, tick));
        }
        rival.into_iter().for_each(|user| history.note_rival(user));
        if !line.overlaps.are_conclusive() && history.lines.insert(touch.address / CACHE_LINE_BYTES)
        {
            history.overlaps.add(line.overlaps);
        }
        rival.map(|user| user.example)
    };
    let rivals = window.iter().enumerate().map(&mut rival_of).collect_vec();

    let conflict = |(entry, rival): (&WindowSample, Option<(usize, usize)>)| {
        let (access, touch) = entry.decoded.stalled_access()?;
        let (line, history) =
            (&lines[&(touch.address / CACHE_LINE_BYTES)], &histories[&access.first_copy]);
        // An instruction that uses many lines has few samples on any one, so its history decides.
        let is_typical = history.is_contended();
        let is_like_the_rest = is_typical
            && !line.speaks_for_itself(entry.thread)
            && spread.is_wide(entry) != Some(true);
        let rival = rival.or(history.rival_of(entry.thread).filter(|_| is_like_the_rest))?;
        let is_true = if line.overlaps.are_conclusive() { line.overlaps } else { history.overlaps }
            .are_true();
        // An array that passes from thread to thread is prefetched, like any other stream.
        let moves_on = matches!(
            access.pattern,
            AccessPattern::Stream { .. }
                | AccessPattern::Creep
                | AccessPattern::Stride(_)
                | AccessPattern::Block(_)
        );
        let is_handed_on = moves_on && is_true && !touch.is_atomic;
        let in_turns = coincidences[&(touch.address / CACHE_LINE_BYTES)]
            .are_avoided()
            .or(history.coincidences.are_avoided());
        (!is_handed_on && in_turns != Some(true) && (is_typical || !line.is_sparse()))
            .then_some(LineConflict { rival, is_true })
    };
    window.iter().zip(rivals).map(conflict).collect_vec()
}
