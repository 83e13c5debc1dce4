//! The slow path of probes: new nodes, timed calls, and guards that are dropped out of turn.

use std::sync::atomic::Ordering::Relaxed;

use super::Recorder;
use crate::call_tree::{Node, NodeKey, ReturnPoint};
use crate::record::Event;
use crate::site::Site;
use crate::state::GOVERNOR;
use crate::thread::event_writer::Priority;
use crate::thread::storage::{CallTiming, TimedCall};
use crate::{Nanos, clock};

/// The most nested timed calls. Deeper ones are only counted.
const MAX_TIMED_DEPTH: usize = 256;

/// A short period in which hot calls are traced: one every `step`, each after a checkpoint.
#[derive(Default)]
pub(super) struct TraceBurst {
    pub(super) began: Nanos,
    pub(super) step: Nanos,
    pub(super) calls_left: u32,
}

impl Recorder {
    pub(crate) fn enter(&mut self, site: &'static Site, key: NodeKey) -> Option<ReturnPoint> {
        if self.writer.as_ref().is_some_and(|writer| writer.owes_reading) {
            self.now_after_reading();
        }
        let back = self.block.cursor.get();
        let node = self.step_or_overflow(site, key)?;
        let timing = if self.burst.calls_left > 0 {
            Some(self.count_in_burst(node))
        } else {
            self.count(node)
        };
        // A recursive call's time includes that of nested calls of its node, so it is useless as a
        // sample.
        let timing = timing.filter(|timing| {
            self.storage.timed_calls.len() < MAX_TIMED_DEPTH && (timing.traced || !node.recursive)
        });
        self.block.cursor.set(node);
        let Some(mut timing) = timing else { return Some(ReturnPoint::to(back)) };

        let mut traced_node = self.traced_node();
        match &mut self.writer {
            Some(writer) if timing.traced => {
                writer.write(Priority::Detail, timing.since, Event::Enter(node.index));
                traced_node = node;
            }
            // The shorter the call, the more the bookkeeping above would distort it.
            _ => timing.since = clock::now(),
        }
        let pushed = self
            .storage
            .timed_calls
            .push(TimedCall { node, back, timing, traced_node }, &self.block.arena);
        Some(if pushed.is_some() { ReturnPoint::TIMED } else { ReturnPoint::to(back) })
    }

    /// The current node's child for `site`. If the tree is full, counts the call and gives none.
    fn step_or_overflow(&mut self, site: &'static Site, key: NodeKey) -> Option<&'static Node> {
        let node = self.step(self.block.cursor.get(), site, key);
        if node.is_none() {
            self.block.tree.overflow.add(1);
            self.step(&self.block.tree.root, site, key)?.entries.add(1);
        }
        node
    }

    /// Counts an entry of `node`, and starts to time it if that is due.
    pub(super) fn count(&mut self, node: &'static Node) -> Option<CallTiming> {
        let entry = node.entries.get() + 1;
        let review_requested = node.review_requested.load(Relaxed);
        let mut timing = None;
        if review_requested || entry >= self.state(node).trace_rate.due() {
            // Before the count, which belongs after any checkpoint that this writes.
            let now = match self.state(node).is_briefly_fought_over() {
                true => self.now_without_reading(clock::now()),
                false => self.now_after_reading(),
            };
            let trace_rate = &mut self.storage.states[node.index.0 as usize].trace_rate;
            if review_requested {
                node.review_requested.store(false, Relaxed);
                trace_rate.review(entry - 1, now, self.budget.thin(GOVERNOR.thinning()));
            }
            if entry >= trace_rate.due() {
                let weight = trace_rate.begin(entry, now, self.budget.thin(GOVERNOR.thinning()));
                timing = Some(CallTiming { since: now, weight, traced: trace_rate.is_traced() });
                self.block.timings.add(1);
            }
        }
        node.entries.set(entry);
        node.trigger.set(self.state(node).trace_rate.due());
        self.note_change(node);
        timing
    }

    fn count_in_burst(&mut self, node: &'static Node) -> CallTiming {
        self.burst.calls_left -= 1;
        let per_step = self.burst.step.0 / self.state(node).trace_rate.mean().0.max(1);
        if per_step > 0 {
            self.checkpoint(clock::now());
        }
        self.count(node);
        node.trigger.set(node.trigger.get().min(node.entries.get() + 1 + per_step));
        CallTiming { since: clock::now(), weight: 1, traced: true }
    }

    /// Leaves the call that a guard stands for.
    pub(crate) fn leave(&mut self, site: &'static Site, back: ReturnPoint, now: Nanos) {
        let current = self.block.cursor.get();
        // In a future, the call may have been entered again since, in another node or tree.
        let Some(open) = current.path().find(|open| open.is_of(site)) else {
            if !site.suspendable.load(Relaxed) {
                site.unreliable.store(true, Relaxed);
            }
            return;
        };
        if !open.is(current) {
            current.site.unreliable.store(true, Relaxed);
            open.site.unreliable.store(true, Relaxed);
            self.leave_to(open);
        }
        let back = back.caller_of(open);
        match self.storage.timed_calls.last() {
            Some(frame) if back.is_none() && frame.node.is(open) => {
                self.leave_timed_calls(self.storage.timed_calls.len() - 1, now);
            }
            _ => self.block.cursor.set(back.or(open.parent).unwrap_or(open)),
        }
    }

    /// Leaves every call below `outer`, whose guards are not being dropped.
    pub(crate) fn leave_to(&mut self, outer: &'static Node) {
        let current = self.block.cursor.get();
        let is_inner = |frame: &&TimedCall| {
            let mut inner = current.path().take_while(|node| !node.is(outer));
            inner.any(|node| node.is(frame.node)) && !outer.path().any(|node| node.is(frame.node))
        };
        let inner = self.storage.timed_calls.iter().rev().take_while(is_inner).count();
        if inner > 0 {
            self.leave_timed_calls(self.storage.timed_calls.len() - inner, clock::now());
        }
        self.block.cursor.set(outer);
    }

    /// Ends timed calls until `keep` are left.
    pub(super) fn leave_timed_calls(&mut self, keep: usize, now: Nanos) {
        while self.storage.timed_calls.len() > keep
            && let Some(TimedCall { node, back, timing, .. }) = self.storage.timed_calls.pop()
        {
            self.block.cursor.set(back);
            let took = self.measured(node, timing, now);
            let event = if timing.traced {
                self.last_traced = timing.since..now;
                Event::Leave { node: node.index, back_to: self.traced_node().index, took }
            } else {
                Event::Timed { node: node.index, took, weight: timing.weight }
            };
            self.write_and_read(Priority::Detail, now, event);
        }
    }

    /// The length of a timed call or hold that ends `now`.
    pub(super) fn measured(
        &mut self,
        node: &'static Node,
        timing: CallTiming,
        now: Nanos,
    ) -> Nanos {
        let took = now - timing.since - clock::read_cost();
        let trace_rate = &mut self.state(node).trace_rate;
        trace_rate.end(took);
        let others = trace_rate.mean().times(u64::from(timing.weight).saturating_sub(1));
        if self.writer.is_none() && !node.recursive {
            node.estimated.add_time(took + others);
        }
        took
    }

    fn traced_node(&self) -> &'static Node {
        self.storage.timed_calls.last().map_or(&self.block.tree.root, |frame| frame.traced_node)
    }
}
