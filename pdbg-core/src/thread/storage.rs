//! A recorder's growable state. It stays with the block, so that the next thread reuses its memory.

use super::sync_counters::SyncCounters;
use crate::Nanos;
use crate::call_tree::Node;
use crate::memory::ArenaVec;
use crate::record::BRIEF_HOLD;
use crate::state::GOVERNOR;
use crate::trace_rate::{TraceRate, WholeCallRate};
use crate::transaction::AccessSetPool;

/// A thread's private state for one of its nodes.
#[derive(Clone, Copy)]
pub(super) struct NodeState {
    pub(super) node: &'static Node,
    pub(super) trace_rate: TraceRate,
    pub(super) whole_calls: WholeCallRate,
    /// The node is in the list of counts that the next checkpoint writes.
    pub(super) changed: bool,
    pub(super) hold: HoldState,
    pub(super) sync_counters: Option<&'static SyncCounters>,
    /// When a `try_lock` last failed here, unless the thread has got the lock since.
    pub(super) failed_at: Option<Nanos>,
}

/// A recorder's vectors and pools.
#[derive(Default)]
pub(super) struct RecorderStorage {
    pub(super) states: ArenaVec<NodeState>,
    pub(super) changed: ArenaVec<&'static Node>,
    pub(super) timed_calls: ArenaVec<TimedCall>,
    pub(super) access_sets: AccessSetPool,
}

impl NodeState {
    pub(super) fn new(node: &'static Node, now: Nanos) -> Self {
        node.trigger.set(0);
        node.next_whole_call.set(0);
        Self {
            node,
            trace_rate: TraceRate::new(node.entries.get(), now),
            whole_calls: WholeCallRate::new(node.entries.get()),
            changed: false,
            hold: HoldState { blocking: node.blocking.time(), ..HoldState::default() },
            sync_counters: None,
            failed_at: None,
        }
    }

    /// Whether this is a contended lock whose holds a system call would lengthen much.
    pub(super) fn is_briefly_fought_over(&self) -> bool {
        self.hold.contended_for > 0 && self.trace_rate.mean() < BRIEF_HOLD
    }
}

/// A timed call in progress.
#[derive(Clone, Copy)]
pub(super) struct TimedCall {
    pub(super) node: &'static Node,
    pub(super) back: &'static Node,
    pub(super) timing: CallTiming,
    /// The innermost traced call, once this one has begun.
    pub(super) traced_node: &'static Node,
}

/// The start of a call or hold that is being timed.
#[derive(Clone, Copy)]
pub(super) struct CallTiming {
    pub(super) since: Nanos,
    /// How many calls it stands for.
    pub(super) weight: u32,
    pub(super) traced: bool,
}

/// A thread's state for its holds at one lock's node.
#[derive(Clone, Copy, Default)]
pub(super) struct HoldState {
    /// How many holds the one in progress stands for, or zero if it is not a sample.
    pub(super) weight: u32,
    pub(super) contended_for: u8,
    /// The node's time in others' way, as of its last slow path.
    pub(super) blocking: Nanos,
    /// The hold in progress began with a checkpoint.
    pub(super) profiled: bool,
    pub(super) profiles: Throttle,
}

/// Limits how often a thread is traced in detail. The interval grows, since each time tells less
/// that is new.
#[derive(Clone, Copy, Default)]
pub(super) struct Throttle {
    pub(super) next: Nanos,
    pub(super) taken: u8,
}

impl Throttle {
    /// Whether one is due, given the initial interval `at_first`. If so, it is counted.
    pub(super) fn try_take(&mut self, now: Nanos, at_first: Nanos) -> bool {
        let due = now >= self.next;
        if due {
            self.taken = self.taken.saturating_add(1);
            let factor = (1 + u64::from(self.taken / 8)) * GOVERNOR.thinning().of_waits();
            self.next = now + at_first.times(factor);
        }
        due
    }
}
