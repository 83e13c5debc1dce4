//! Records how a thread uses its locks, condvars and barriers. All of it is on their slow paths.

use std::ops::Range;

use super::Recorder;
use crate::call_tree::{Node, NodeKey};
use crate::record::{GapKind, ObjectInstance, SyncCount, SyncTime};
use crate::site::Site;
use crate::state::GOVERNOR;
use crate::thread::last_holder::LastHolder;
use crate::thread::sync_counters::{GapCounters, Line, SyncCounters};
use crate::{Nanos, clock, os};

/// One in this many notifications, and waits at a condvar that has had a short gap, is timed.
const TIMED_ONE_IN: u64 = 7;
/// The cap on a notification's time. A longer one was preempted.
const MAX_NOTIFY_TIME: Nanos = Nanos::micros(5);
/// The cap on the cost of a barrier's round, for the same reason: the larger of a fixed time, and
/// one for each thread that the round has to wake.
const MAX_ROUND_COST: Nanos = Nanos::micros(500);
const MAX_ROUND_COST_PER_THREAD: Nanos = Nanos::micros(25);

/// A thread's latest wake at a condvar, and its latest barrier.
#[derive(Default)]
pub(super) struct RecentSync {
    woken: Option<(&'static SyncCounters, Nanos)>,
    /// The thread's CPU time before its last wait at a condvar, if that one was timed, and
    /// how many waits it stands for.
    cpu: Option<(Nanos, u64)>,
    /// From when the thread's last barrier opened until the thread left it.
    barrier: Option<Range<Nanos>>,
}

/// A lock that is about to be released, and what its guard knows of the hold.
pub(crate) struct LockRelease<'a> {
    pub(crate) instance: ObjectInstance,
    pub(crate) last_holder: &'a LastHolder,
    /// The guard was dereferenced mutably.
    pub(crate) changed: bool,
    /// It came from a `try_lock`.
    pub(crate) tried: bool,
}

/// A notification that is being timed.
pub(crate) struct TimedNotify {
    counters: &'static SyncCounters,
    has_waiter: bool,
    since: Nanos,
}

impl TimedNotify {
    pub(crate) fn end(self) {
        let Self { counters, has_waiter, since } = self;
        if !has_waiter {
            let took = clock::now() - since - clock::read_cost();
            counters
                .time(SyncTime::UnawaitedNotifies, took.min(MAX_NOTIFY_TIME).times(TIMED_ONE_IN));
        } else if let Some(cpu) = os::cpu_time() {
            counters.time(SyncTime::Broadcasts, (cpu - since).times(TIMED_ONE_IN));
        }
    }
}

impl Recorder {
    /// The node's counters. Passive mode has none, since it has no findings.
    fn sync_counters(&mut self, node: &'static Node) -> Option<&'static SyncCounters> {
        let block = self.writer.as_ref().map(|_| self.block)?;
        let counters = &mut self.state(node).sync_counters;
        if counters.is_none() {
            let new = block.arena.keep(SyncCounters::new(node.index))?;
            block.sync_counters.push(new);
            *counters = Some(new);
        }
        *counters
    }

    #[inline(never)]
    fn sync_counters_at(&mut self, site: &'static Site) -> Option<&'static SyncCounters> {
        let node = self.use_of(site, NodeKey::call(site.id()))?;
        self.sync_counters(node)
    }

    /// Notes a timed hold that stands for `weight` of them.
    pub(super) fn note_hold(
        &mut self,
        node: &'static Node,
        took: Nanos,
        weight: u64,
        was_polled: bool,
        lock: &LockRelease<'_>,
    ) {
        let usual = self.state(node).trace_rate.mean();
        let Some(counters) = self.sync_counters(node) else { return };

        // A preempted hold is an outlier, so its effect on the estimate is capped.
        let all = took + took.min(usual.times(8)).times(weight - 1);
        counters.count(SyncCount::Holds, weight);
        counters.time(SyncTime::Holds, all);
        counters.count(SyncCount::MutatingHolds, weight * u64::from(lock.changed));
        counters.count(SyncCount::TryLockHolds, weight * u64::from(lock.tried));
        if was_polled {
            counters.count(SyncCount::PolledHolds, weight);
            counters.time(SyncTime::PolledHolds, all);
        }
        if let Some(is_same) = lock.last_holder.replace(self.thread) {
            counters.count(if is_same { SyncCount::SameHolder } else { SyncCount::OtherHolder }, 1);
        }
    }

    /// Notes a `try_lock` that failed.
    pub(crate) fn refused(&mut self, site: &'static Site, line: Line) -> Option<()> {
        let node = self.use_of(site, NodeKey::call(site.id()))?;
        let counters = self.sync_counters(node)?;
        counters.count(SyncCount::FailedTryLocks, 1);
        counters.line.set(line);
        let now = clock::now();
        match self.state(node).failed_at.replace(now) {
            Some(last) => self.note_retry(counters, now - last),
            // An earlier thread of the block may have ended without getting the lock.
            None => retries(counters).iter().for_each(|bucket| bucket.pending_cost.set(0)),
        }
        // The next acquisition takes the slow path, which ends the retries.
        node.trigger.set(0);
        Some(())
    }

    /// Notes an acquisition, which may end a run of failed attempts.
    pub(super) fn note_acquired(&mut self, node: &'static Node) {
        let state = self.state(node);
        if let (Some(last), Some(counters)) = (state.failed_at.take(), state.sync_counters) {
            self.note_retry(counters, clock::now() - last);
            for bucket in retries(counters) {
                bucket.cost.add(bucket.pending_cost.get());
            }
        }
    }

    fn note_retry(&self, counters: &SyncCounters, gap: Nanos) {
        if let Some(bucket) = counters.add_gap(GapKind::Retry, gap, 1, &self.block.arena) {
            bucket.pending_cost.add_time(gap);
        }
    }

    /// Notes a notification, and begins to time it if that is due. With `has_waiter`, it wakes
    /// somebody.
    pub(crate) fn begin_notify(
        &mut self,
        site: &'static Site,
        line: Line,
        all: bool,
        has_waiter: bool,
    ) -> Option<TimedNotify> {
        // A wake that is followed by a notification has no gap recorded.
        self.recent_sync.woken = None;
        if has_waiter && !all {
            return None;
        }
        let counters = self.sync_counters_at(site)?;
        counters.line.set(line);
        let count = counters.count(
            if has_waiter { SyncCount::Broadcasts } else { SyncCount::UnawaitedNotifies },
            1,
        );
        if !count.is_multiple_of(TIMED_ONE_IN) {
            return None;
        }
        let since = if has_waiter { os::cpu_time()? } else { clock::now() };
        Some(TimedNotify { counters, has_waiter, since })
    }

    /// Notes the start of a wait at a condvar. The thread may have `kept_the_lock` since its last.
    pub(crate) fn begin_condvar_wait(
        &mut self,
        site: &'static Site,
        kept_the_lock: bool,
    ) -> Option<()> {
        let counters = self.sync_counters_at(site)?;
        let (woken, cpu_before) = (self.recent_sync.woken.take(), self.recent_sync.cpu.take());
        let kind =
            if kept_the_lock { GapKind::RewaitHoldingLock } else { GapKind::RewaitAfterUnlock };
        if let Some((_, woken_at)) = woken.filter(|&(at, _)| std::ptr::eq(at, counters))
            && let Some(bucket) =
                counters.add_gap(kind, clock::now_unordered() - woken_at, 1, &self.block.arena)
            && let Some((before, weight)) = cpu_before
        {
            bucket.cost.add_time((os::cpu_time()? - before).times(weight));
        }
        let kinds = [GapKind::RewaitHoldingLock, GapKind::RewaitAfterUnlock];
        let has_had_gap = kinds.iter().any(|&kind| counters.gaps(kind).is_some());
        // At random, since threads that take turns wait again in a fixed pattern.
        let weight = (TIMED_ONE_IN * GOVERNOR.thinning().of_waits()) | 1;
        if has_had_gap && self.budget.one_in(weight) {
            self.recent_sync.cpu = os::cpu_time().map(|cpu| (cpu, weight));
        }
        Some(())
    }

    /// Notes the end of a wait at a condvar that did not time out.
    pub(crate) fn end_condvar_wait(&mut self, site: &'static Site) -> Option<()> {
        let counters = self.sync_counters_at(site)?;
        counters.count(SyncCount::Wakes, 1);
        self.recent_sync.woken = Some((counters, clock::now_unordered()));
        Some(())
    }

    /// How long ago the thread left its last barrier.
    pub(crate) fn since_barrier(&self) -> Option<Nanos> {
        self.recent_sync.barrier.as_ref().map(|barrier| clock::now() - barrier.end)
    }

    /// The thread is the last of `threads` to arrive at a barrier. None took more than `longest` to
    /// arrive from its last barrier.
    pub(crate) fn open_barrier(
        &mut self,
        site: &'static Site,
        line: Line,
        now: Nanos,
        threads: u64,
        longest: Nanos,
    ) -> Option<()> {
        let round = now - self.recent_sync.barrier.as_ref()?.start;
        let (kind, arena) = (GapKind::BarrierArrival, &self.block.arena);
        if longest < kind.recorded_under() {
            let bucket = self.sync_counters_at(site)?.add_gap(kind, longest, threads, arena)?;
            let cap = MAX_ROUND_COST.max(MAX_ROUND_COST_PER_THREAD.times(threads));
            bucket.cost.add_time((round - longest).min(cap));
            bucket.line.set(line);
        }
        Some(())
    }

    /// The thread leaves a barrier. Given the time now, `opened` returns when the barrier opened.
    pub(crate) fn leave_barrier(&mut self, opened: impl FnOnce(Nanos) -> Nanos) {
        let now = clock::now();
        self.recent_sync.barrier = Some(opened(now)..now);
    }
}

fn retries(counters: &SyncCounters) -> &'static [GapCounters] {
    counters.gaps(GapKind::Retry).map_or(&[], |histogram| histogram)
}
