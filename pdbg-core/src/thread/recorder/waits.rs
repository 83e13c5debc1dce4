//! The slow path of objects: waits, timed holds, and the releases and signals that end waits.
//!
//! Every wait is counted and timed. A brief one writes no event, or a lock that is contended a
//! million times a second would cost a core to explain. The analysis explains those from a sample.

use std::ops::Range;

use super::Recorder;
use super::calls::TraceBurst;
use super::sync_stats::LockRelease;
use crate::call_tree::{Node, NodeKey};
use crate::record::{BRIEF_HOLD, BRIEF_SIGNAL, Event, ObjectInstance, WaitOutcome};
use crate::site::Site;
use crate::thread::event_writer::Priority;

use crate::thread::storage::CallTiming;
use crate::{Nanos, clock};

/// While a lock is contended, the initial interval between brief holds whose contents are recorded.
const HOLD_PROFILE_INTERVAL: Nanos = Nanos::micros(500);
/// A lock counts as contended for this many timed holds after the last that had a waiter.
const CONTENDED_HOLDS: u8 = 64;

/// A signal that is about to be given.
#[derive(Clone, Copy)]
pub(crate) struct PendingSignal {
    pub(crate) now: Nanos,
    pub(crate) instance: ObjectInstance,
    pub(crate) all: bool,
    /// When the oldest of the waits that it ends began.
    pub(crate) first_wait_at: Nanos,
}

/// A wait in progress.
#[derive(Clone, Copy)]
pub(crate) struct OpenWait {
    node: &'static Node,
    pub(crate) since: Nanos,
}

impl Recorder {
    /// The node of the current probe's use of `site`. A full tree has one under its root.
    pub(super) fn use_of(&mut self, site: &'static Site, key: NodeKey) -> Option<&'static Node> {
        let (current, root) = (self.block.cursor.get(), &self.block.tree.root);
        self.step(current, site, key).or_else(|| self.step(root, site, key))
    }

    /// Counts an operation that holds nothing.
    pub(crate) fn count_operation(&mut self, site: &'static Site) -> Option<()> {
        let node = self.use_of(site, NodeKey::call(site.id()))?;
        node.entries.add(1);
        node.trigger.set(u64::MAX);
        self.note_change(node);
        Some(())
    }

    /// Counts an acquisition. Returns its node, and its time if that is wanted: for a sample of
    /// the holds, or because `others_wait`.
    pub(crate) fn acquire(
        &mut self,
        site: &'static Site,
        key: NodeKey,
        others_wait: bool,
    ) -> Option<(&'static Node, Option<Nanos>)> {
        self.notified_at = None;
        let node = self.use_of(site, key)?;
        self.note_acquired(node);
        let Some(timing) = self.count(node) else {
            return Some((node, others_wait.then(clock::now)));
        };
        let state = self.state(node);
        let (hold, now) = (&mut state.hold, timing.since);
        hold.weight = timing.weight;
        hold.profiled = hold.contended_for > 0
            && (state.trace_rate.mean() >= BRIEF_HOLD
                || hold.profiles.try_take(now, HOLD_PROFILE_INTERVAL));
        hold.contended_for = hold.contended_for.saturating_sub(1);
        if !hold.profiled {
            // The shorter the hold, the more the bookkeeping above would distort it.
            return Some((node, Some(clock::now())));
        }
        self.write_counts(now);
        let now = clock::now();
        self.checkpoint(now);
        Some((node, Some(now)))
    }

    /// Notes the end of a hold, just before the lock is released. `waiters` have been there since
    /// `first_wait_at`, and `sleepers` says whether a condvar's waiters will want the lock back.
    /// Returns whether it kept them out for long.
    pub(crate) fn release(
        &mut self,
        node: &'static Node,
        lock: LockRelease<'_>,
        held: Option<Range<Nanos>>,
        waiters: u32,
        first_wait_at: impl FnOnce(Nanos) -> Nanos,
        sleepers: bool,
    ) -> Option<bool> {
        let since = held.as_ref().map(|held| held.start);
        let notified_at = self.notified_at.filter(|_| sleepers);
        if !self.owns(node) || (since.is_none() && waiters == 0 && notified_at.is_none()) {
            return None;
        }
        let now = held.map_or_else(clock::now, |held| held.end);
        let mut blocking_since = since.filter(|_| sleepers).or(notified_at);
        if waiters > 0 {
            let from = first_wait_at(now).max(since.unwrap_or_default());
            let blocking = (now - from).times(waiters.into());
            node.blocking.add_time(blocking);
            if !lock.changed {
                self.note_read_only_blocking(node, blocking);
            }
            self.state(node).hold.contended_for = CONTENDED_HOLDS;
            blocking_since = Some(blocking_since.map_or(from, |other| other.min(from)));
        }
        let state = self.state(node);
        let profiled = std::mem::take(&mut state.hold.profiled);
        let weight =
            std::mem::take(&mut state.hold.weight).max(state.trace_rate.is_traced().into());
        let long = blocking_since.is_some_and(|from| now - from >= BRIEF_HOLD);
        if let Some(since) = since.or(blocking_since).filter(|_| long || profiled) {
            let (node, instance) = (node.index, lock.instance);
            self.write_after_checkpoint(now, Event::Release { node, instance, since });
        }
        if let Some(since) = since.filter(|_| weight > 0) {
            let took = self.measured(node, CallTiming { since, weight, traced: false }, now);
            let was_polled = lock.last_holder.was_refused();
            if was_polled {
                self.state(node).hold.contended_for = CONTENDED_HOLDS;
            }
            self.note_hold(node, took, weight.into(), was_polled, &lock);
            let timed = Event::Timed { node: node.index, took, weight };
            self.write_and_read(Priority::Detail, now, timed);
        }
        Some(long)
    }

    /// Notes a signal just before it is given, if it is worth tracing, and returns whether it was.
    pub(crate) fn signal(&mut self, signal: PendingSignal) -> bool {
        self.is_worth_tracing(signal) && self.trace_signal(signal.now, signal.instance, signal.all)
    }

    fn is_worth_tracing(
        &mut self,
        PendingSignal { now, first_wait_at, .. }: PendingSignal,
    ) -> bool {
        self.notified_at = Some(now);
        now - first_wait_at >= BRIEF_SIGNAL || self.budget.affords_signal(now)
    }

    /// Like `signal`, where the wait may be for a lock whose acquisition was not seen. The site of
    /// the `waker` has the caller's stack.
    pub(crate) fn hidden_signal(
        &mut self,
        signal: PendingSignal,
        waker: Option<&'static Site>,
    ) -> bool {
        let PendingSignal { now, instance, all, first_wait_at } = signal;
        // Few brief waits have a sample of what ran meanwhile, and none of those is to be lost.
        let has_sample = self.block.os.sampled_at() > first_wait_at;
        let is_traced = self.can_explain(signal) && (self.is_worth_tracing(signal) || has_sample);
        let root = &self.block.tree.root;
        if let Some(site) = waker.filter(|_| is_traced)
            && let Some(node) = self.step(root, site, NodeKey::call(site.id()))
            && let Some(writer) = &mut self.writer
        {
            writer.write(Priority::Essential, now, Event::Waker(node.index));
        }
        is_traced && self.trace_signal(now, instance, all)
    }

    /// What ran during a short wait is known only if its calls were traced, so this sometimes starts
    /// a burst.
    fn can_explain(&mut self, signal: PendingSignal) -> bool {
        /// The longest wait that starts a burst. In a longer one, checkpoints place the counted
        /// calls well enough.
        const MAX_BURST_WAIT: Nanos = Nanos::millis(1);
        let PendingSignal { now, first_wait_at, .. } = signal;
        let waited = now - first_wait_at;
        let in_burst = self.burst.calls_left > 0;
        let one_call = self.last_traced.end - self.last_traced.start.max(first_wait_at)
            >= waited - waited.per(4);
        if (in_burst && self.burst.began <= first_wait_at) || one_call || !self.has_counted_calls()
        {
            return true;
        }
        if waited >= MAX_BURST_WAIT {
            self.writer.iter_mut().for_each(super::EventWriter::read_more_often);
            return true;
        }
        if !in_burst && self.bursts.try_take(now, HOLD_PROFILE_INTERVAL.times(40)) {
            self.checkpoint(now);
            self.burst = TraceBurst { began: now, step: waited.per(16), calls_left: 256 };
        }
        false
    }

    /// Writes a signal, unless the mode is passive, and returns whether it did.
    pub(crate) fn trace_signal(&mut self, now: Nanos, instance: ObjectInstance, all: bool) -> bool {
        self.write_after_checkpoint(now, Event::Signal { instance, all });
        self.writer.is_some()
    }

    pub(crate) fn begin_wait(&mut self, site: &'static Site) -> Option<OpenWait> {
        let node = self.use_of(site, NodeKey::call(site.id()))?;
        let since = self.now_after_reading();
        self.block.waiting_at.set(node);
        self.block.waiting_since.set(since.0.max(1));
        Some(OpenWait { node, since })
    }

    /// Ends the wait for a thread's end, which always has an event.
    pub(crate) fn end_join(&mut self, wait: OpenWait, instance: ObjectInstance) {
        self.end_wait(wait, instance, None, WaitOutcome::Woken, &|_| true);
    }

    /// Ends a wait, with an event if its length makes it `worth_tracing`.
    pub(crate) fn end_wait(
        &mut self,
        OpenWait { node, since }: OpenWait,
        instance: ObjectInstance,
        relock: Option<ObjectInstance>,
        outcome: WaitOutcome,
        worth_tracing: &dyn Fn(Nanos) -> bool,
    ) {
        let now = clock::now();
        self.block.waiting_since.set(0);
        self.block.waited.add_time(now - since);
        node.waits.add(1);
        self.writer.iter_mut().for_each(|writer| writer.note_wait(now - since));
        if worth_tracing(now - since) {
            self.write_counts(now);
            match &mut self.writer {
                Some(writer) if writer.fits(Priority::Essential, 2) => {
                    if let Some(lock) = relock {
                        writer.write(Priority::Essential, now, Event::Relock(lock));
                    }
                    let event = Event::Wait { node: node.index, instance, since, outcome };
                    return self.write_and_read(Priority::Essential, now, event);
                }
                Some(writer) => {
                    writer.lose();
                    node.lost_wait.add_time(now - since);
                }
                None => {}
            }
        }
        node.untraced_wait.add_time(now - since);
        self.note_change(node);
    }
}
