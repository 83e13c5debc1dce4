//! The slow path of objects: waits, timed holds, and the releases and signals that end waits.
//!
//! Every wait is counted and timed. A brief one writes no event, or a lock that is contended a
//! million times a second would cost a core to explain. The analysis explains those from a sample.

use std::ops::Range;

use super::Recorder;
use super::calls::TraceBurst;
use super::sync_stats::LockRelease;
use crate::call_tree::{Node, NodeKey};
use crate::record::{BRIEF_HOLD, Event, ObjectInstance, WaitOutcome};
use crate::site::{Place, Site};
use crate::state::GOVERNOR;
use crate::thread::contention::OpenWait;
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
    /// How many waits it ends.
    pub(crate) waits: u32,
    /// When the oldest of the waits that it ends began.
    pub(crate) first_wait_at: Nanos,
    /// It follows traced ones that need it.
    pub(crate) is_in_run: bool,
}

/// The start of a hold that the recorder has seen.
pub(crate) struct HoldStart {
    pub(crate) node: &'static Node,
    /// Its time, if it is one of the sample that is timed.
    pub(crate) timed_at: Option<Nanos>,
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

    /// Counts an acquisition, of a lock that others may be waiting for.
    pub(crate) fn acquire(
        &mut self,
        site: &'static Site,
        key: NodeKey,
        is_wanted: bool,
    ) -> Option<HoldStart> {
        let node = self.use_of(site, key)?;
        self.note_acquired(node);
        let hold = &mut self.state(node).hold;
        if std::mem::replace(&mut hold.blocking, node.blocking.time()) != hold.blocking || is_wanted
        {
            hold.contended_for = CONTENDED_HOLDS;
        }
        let Some(timing) = self.count(node) else {
            return Some(HoldStart { node, timed_at: None });
        };
        let state = self.state(node);
        let (hold, now) = (&mut state.hold, timing.since);
        hold.weight = timing.weight;
        hold.profiled = hold.contended_for > 0
            && (state.trace_rate.mean() >= GOVERNOR.thinning().min_hold()
                || hold.profiles.try_take(now, HOLD_PROFILE_INTERVAL));
        hold.contended_for = hold.contended_for.saturating_sub(1);
        if !hold.profiled {
            // The shorter the hold, the more the bookkeeping above would distort it.
            return Some(HoldStart { node, timed_at: Some(clock::now()) });
        }
        let now = self.now_in_hold().max(now);
        self.write_counts(now);
        let now = clock::now();
        self.checkpoint(now);
        Some(HoldStart { node, timed_at: Some(now) })
    }

    /// Notes the end of a hold, just before the lock is released. It is one that `is_timed`, or that
    /// `is_long` in others' way. Returns whether the node is this thread's.
    pub(crate) fn release(
        &mut self,
        node: &'static Node,
        lock: LockRelease<'_>,
        Range { start: since, end: now }: Range<Nanos>,
        (is_timed, is_long): (bool, bool),
    ) -> bool {
        if !self.owns(node) {
            return false;
        }
        let state = self.state(node);
        let profiled = is_timed && std::mem::take(&mut state.hold.profiled);
        let weight = if is_timed { std::mem::take(&mut state.hold.weight) } else { 0 };
        let weight = weight.max((is_timed && state.trace_rate.is_traced()).into());
        let release = Event::Release { node: node.index, instance: lock.instance, since };
        self.now_without_reading(now);
        if is_long {
            self.write_after_checkpoint(now, release);
        } else if profiled {
            self.checkpoint(now);
            self.write(Priority::Essential, now, release);
        }
        if weight > 0 {
            let took = self.measured(node, CallTiming { since, weight, traced: false }, now);
            let was_polled = lock.last_holder.was_refused();
            if was_polled {
                self.state(node).hold.contended_for = CONTENDED_HOLDS;
            }
            self.note_hold(node, took, weight.into(), was_polled, &lock);
            let timed = Event::Timed { node: node.index, took, weight };
            if self.state(node).is_briefly_fought_over() && took < BRIEF_HOLD {
                self.write(Priority::Detail, now, timed);
            } else {
                self.write_and_read(Priority::Detail, now, timed);
            }
        }
        true
    }

    /// Notes a signal just before it is given, if it is worth tracing, and returns whether it was.
    pub(crate) fn signal(&mut self, signal: PendingSignal) -> bool {
        self.is_worth_tracing(signal) && self.trace_signal(signal.now, signal.instance, signal.all)
    }

    fn is_worth_tracing(
        &mut self,
        PendingSignal { now, waits, first_wait_at, is_in_run, .. }: PendingSignal,
    ) -> bool {
        self.block.notified_at.set(now.0);
        is_in_run
            || now - first_wait_at >= GOVERNOR.thinning().min_signal()
            || GOVERNOR.affords_signal(waits, now)
    }

    /// Like `signal`, where the wait may be for a lock whose acquisition was not seen. The site of
    /// the `waker` has the caller's stack.
    pub(crate) fn hidden_signal(
        &mut self,
        signal: PendingSignal,
        waker: Option<&'static Site>,
    ) -> bool {
        let PendingSignal { now, instance, all, first_wait_at, .. } = signal;
        // Few brief waits have a sample of what ran meanwhile, and none of those is to be lost.
        let has_sample =
            self.block.os.sampled_at() > first_wait_at && GOVERNOR.thinning().of_waits() == 1;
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

    /// Signals that the thread has done its part. Every thread does, so its reading may be thinned out.
    pub(crate) fn complete(&mut self, instance: ObjectInstance) {
        let now = self.now_after_reading();
        self.checkpoint(now);
        self.write(Priority::Essential, now, Event::Signal { instance, all: true });
    }

    /// Writes a signal, unless the mode is passive, and returns whether it did.
    fn trace_signal(&mut self, now: Nanos, instance: ObjectInstance, all: bool) -> bool {
        self.write_after_checkpoint(now, Event::Signal { instance, all });
        self.writer.is_some()
    }

    pub(crate) fn begin_wait(&mut self, site: &'static Site) -> Option<OpenWait> {
        self.begin_wait_at(site, Self::now_after_reading)
    }

    /// Begins a wait at a condvar, whose lock is still held.
    pub(crate) fn begin_wait_in_hold(&mut self, site: &'static Site) -> Option<OpenWait> {
        self.begin_wait_at(site, Self::now_in_hold)
    }

    fn begin_wait_at(
        &mut self,
        site: &'static Site,
        now: fn(&mut Self) -> Nanos,
    ) -> Option<OpenWait> {
        let (block, node) = (self.block, self.use_of(site, NodeKey::call(site.id()))?);
        let since = now(self);
        // No checkpoint comes before the wait's end, which may have no slow path.
        self.note_change(node);
        block.awaited.clear();
        block.waiting_at.set(node);
        block.waiting_since.set(since.0.max(1));
        if matches!(site.place, Place::Hidden(_) | Place::Call(..)) {
            block.doorbell.ring();
        }
        Some(OpenWait { block, node, since })
    }

    /// Ends the wait for a thread's end, which always has an event.
    pub(crate) fn end_join(&mut self, wait: OpenWait, instance: ObjectInstance) {
        self.end_wait(wait, clock::now(), instance, None, WaitOutcome::Woken);
    }

    /// Ends a wait `now`, with an event.
    pub(crate) fn end_wait(
        &mut self,
        wait: OpenWait,
        now: Nanos,
        instance: ObjectInstance,
        relock: Option<ObjectInstance>,
        outcome: WaitOutcome,
    ) {
        let OpenWait { node, since, .. } = wait;
        wait.count(now);
        // The thread has the lock now. A condvar's is taken to be one of brief holds.
        let state = self.state(node);
        let is_in_brief_hold =
            relock.is_some() || (node.site.is_lock() && state.trace_rate.mean() < BRIEF_HOLD);
        if node.site.is_lock() {
            state.hold.contended_for = CONTENDED_HOLDS;
        }
        self.now_without_reading(now);
        self.write_counts(now);
        match &mut self.writer {
            Some(writer) if writer.fits(Priority::Essential, 2) => {
                if let Some(lock) = relock {
                    writer.write(Priority::Essential, now, Event::Relock(lock));
                }
                let event = Event::Wait { node: node.index, instance, since, outcome };
                if is_in_brief_hold {
                    return writer.write(Priority::Essential, now, event);
                }
                return self.write_and_read(Priority::Essential, now, event);
            }
            Some(writer) => {
                writer.lose();
                node.lost_wait.add_time(now - since);
            }
            None => {}
        }
        node.untraced_wait.add_time(now - since);
        self.note_change(node);
    }
}
