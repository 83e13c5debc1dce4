//! Records a wrapped lock's acquisitions, holds and waits.

use std::cell::Cell;

use pdbg_core::Nanos;
use pdbg_core::record::{
    BRIEF_HOLD, ContentLayout, Event, LockContent, NodeId, ObjectInstance, ObjectKind, SiteId,
    Thinning, WaitOutcome,
};

use super::super::recorder::{Recorder, SyncObservation, Timing};
use super::super::thread::Thread;
use crate::trace::MS;

/// A hold in progress.
#[derive(Default)]
pub struct Guard {
    /// The content has been borrowed mutably.
    pub changed: bool,
    pub(super) tried: bool,
    /// It began as a wait at a condvar ended.
    pub(super) resumed: bool,
    node: NodeId,
    /// When it began, if the clock was read.
    since: Option<u64>,
    timing: Option<Timing>,
    is_profiled: bool,
}

pub(super) struct LockMeter {
    pub(super) site: SiteId,
    pub(super) instance: ObjectInstance,
    waiters: Cell<u64>,
    first_came: Cell<u64>,
    long_holds: Cell<u64>,
    /// Threads at a condvar, which will want the lock back.
    pub(super) sleepers: Cell<u64>,
    /// A `try_lock` has failed during this hold.
    pub(super) is_polled: Cell<bool>,
    last_holder: Cell<Option<usize>>,
}

impl LockMeter {
    /// The meter of a lock around a `T`.
    pub(super) fn new<T>(thread: Thread<'_>, kind: ObjectKind, label: &str) -> Self {
        let name = std::any::type_name::<T>().to_owned();
        let guards = Some(LockContent { name, layout: ContentLayout::of::<T>() });
        let (site, instance) = thread.define(|it| (it.object(kind, label, guards), it.instance()));
        let (waiters, first_came, long_holds, sleepers, is_polled, last_holder) =
            Default::default();
        Self { site, instance, waiters, first_came, long_holds, sleepers, is_polled, last_holder }
    }

    /// Times a wait that lasts until `block` has the lock.
    pub(super) async fn time_wait(&self, thread: Thread<'_>, block: impl Future<Output = ()>) {
        thread.record(|recorder| recorder.begin_wait(self.site));
        if self.waiters.replace(self.waiters.get() + 1) == 0 {
            self.first_came.set(thread.now());
        }
        let long_holds = self.long_holds.get();
        block.await;
        self.waiters.set(self.waiters.get() - 1);
        let is_traced = |took, thinning: Thinning| {
            self.long_holds.get() != long_holds || took >= MS * thinning.of_waits()
        };
        thread.record(|it| it.end_wait(self.instance, None, WaitOutcome::Woken, is_traced));
    }

    pub(super) fn acquired(&self, recorder: &mut Recorder<'_>, resumed: bool) -> Guard {
        recorder.state.notified_at = None;
        let node = recorder.child(self.site, resumed);
        let timing = recorder.count(node);
        let is_profiled = timing.is_some() && recorder.profiles_hold(node);
        let others_wait = self.waiters.get() > 0 || (resumed && self.sleepers.get() > 0);
        let since = (timing.is_some() || others_wait).then_some(recorder.now);
        self.is_polled.set(false);
        Guard { changed: false, tried: false, resumed, node, since, timing, is_profiled }
    }

    pub(super) fn releasing(&self, recorder: &mut Recorder<'_>, guard: &Guard) {
        let (&Guard { node, since, .. }, now) = (guard, recorder.now);
        let min_hold = recorder.thinning().min_hold().0;
        let mut in_the_way = since.or(recorder.state.notified_at);
        in_the_way = in_the_way.filter(|_| self.sleepers.get() > 0);
        if self.waiters.get() > 0 {
            let from = self.first_came.get().max(since.unwrap_or(0));
            let blocking = (now - from) * self.waiters.get();
            recorder.node(node).totals.blocking += Nanos(blocking);
            if (BRIEF_HOLD.0..min_hold).contains(&(now - from)) {
                recorder.node(node).totals.thinned_blocking += Nanos(blocking);
            }
            recorder.node(node).profiler.saw_contention();
            if !guard.changed {
                recorder.observe(node, SyncObservation::BlockedUnchanged(blocking));
            }
            in_the_way = Some(in_the_way.map_or(from, |other| other.min(from)));
        }
        let is_long = in_the_way.is_some_and(|from| now - from >= min_hold);
        self.long_holds.set(self.long_holds.get() + u64::from(is_long));
        if let Some(since) = since.or(in_the_way).filter(|_| is_long || guard.is_profiled) {
            let (instance, since) = (self.instance, Nanos(since));
            recorder.event_after_checkpoint(Event::Release { node, instance, since });
        }
        if let Some(timing) = guard.timing {
            let took = recorder.measure(node, timing);
            self.timed_hold(recorder, guard, took, timing.weight);
        }
    }

    /// Records so many holds of one length that met nobody, of which one is timed.
    pub(super) fn held_alone(
        &self,
        recorder: &mut Recorder<'_>,
        holds: u64,
        took: u64,
        tried: bool,
    ) {
        let node = recorder.operate(self.site, holds);
        let guard = Guard { node, tried, changed: !tried, ..Guard::default() };
        self.timed_hold(recorder, &guard, took, holds as u32);
    }

    fn timed_hold(&self, recorder: &mut Recorder<'_>, guard: &Guard, took: u64, weight: u32) {
        let (&Guard { node, changed, tried, .. }, was_polled) = (guard, self.is_polled.get());
        if was_polled {
            recorder.node(node).profiler.saw_contention();
        }
        let holder = Some(recorder.thread);
        let same_holder = self.last_holder.replace(holder).map(|last| last == recorder.thread);
        let hold = SyncObservation::TimedHold {
            took,
            weight: weight.into(),
            changed,
            tried,
            was_polled,
            same_holder,
        };
        recorder.observe(node, hold);
        recorder.event_and_reading(Event::Timed { node, took: Nanos(took), weight });
    }
}
