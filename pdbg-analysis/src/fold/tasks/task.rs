//! One task that is alive: its state, what it awaits, and its history.

use std::collections::VecDeque;

use pdbg_core::Nanos;
use pdbg_core::record::{NodeId, TaskId, ThreadId};

use super::history::TaskHistory;
use super::sums::TaskSums;
use crate::catalog::awaits::AwaitClass;
use crate::collections::span::length;
use crate::model::ids::CodeLocation;
use crate::thresholds::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TaskState {
    Polled { is_woken: bool },
    Suspended,
    Ready,
}

#[derive(Clone)]
pub(super) struct Task {
    /// Its outermost probe.
    pub(super) kind: CodeLocation,
    pub(super) state: TaskState,
    pub(super) history: TaskHistory,
    /// When it was first seen, and when its last poll ended. Both may lie before a window.
    pub(super) born: Nanos,
    pub(super) polled_at: Nanos,
    /// How many of its outermost futures have begun and not ended.
    pub(super) futures: u32,
    /// The task that last polled it, as through a `FuturesUnordered`.
    pub(super) parent: Option<TaskId>,
    pub(super) first_thread: ThreadId,
    pub(super) awaits: Awaits,
    /// The node at which it started, or at which its last suspension ended.
    pub(super) resumed_at: NodeId,
    /// The node and the time of the last wake that it gave.
    pub(super) last_wake: Option<(NodeId, Nanos)>,
    pub(super) label: Option<String>,
}

impl Task {
    /// Adds `more` to its history, in place of anything that it had for that time.
    pub(super) fn extend(&mut self, more: &TaskHistory, sums: &mut TaskSums) {
        let mut kind = sums.kinds.get_within(MAX_TASK_PLACES, self.kind);
        let mut count = |(span, cause), sign: f64| {
            kind.iter_mut().for_each(|kind| kind.causes.add(cause, sign * length(&span)));
        };
        self.history.within(more.start..self.history.end()).for_each(|slice| count(slice, -1.0));
        self.history.cut(more.start);
        for (span, cause) in more.within(self.history.end()..more.end()) {
            self.history.push(span.end, cause);
            count((span, cause), 1.0);
        }
        kind.into_iter().for_each(|kind| kind.covered.add(&(more.start..more.end())));
    }
}

/// Where a task has left its waker. It may await several things at once, and the class of a wake tells
/// which of them has ended.
#[derive(Clone, Default)]
pub(super) struct Awaits {
    /// The latest of all, or else the probe that was suspended.
    pub(super) latest: NodeId,
    /// Whether the current poll has had one.
    is_fresh: bool,
    event: Option<NodeId>,
    signal: Option<NodeId>,
    /// Its places in queues, which last through other polls, each since the end of the poll that took it.
    turns: VecDeque<(NodeId, Option<Nanos>)>,
}

impl Awaits {
    pub(super) fn add(&mut self, node: NodeId, class: AwaitClass) {
        (self.latest, self.is_fresh) = (node, true);
        match class {
            AwaitClass::Event => self.event = Some(node),
            AwaitClass::Signal | AwaitClass::Notice => self.signal = Some(node),
            AwaitClass::Turn => {
                self.turns.drain(..(self.turns.len() + 1).saturating_sub(MAX_QUEUED_AWAITS));
                self.turns.push_back((node, None));
            }
            AwaitClass::Yield => {}
        }
    }

    /// A poll has ended `at` this time, suspended in the probe at `node`.
    pub(super) fn suspend(&mut self, node: NodeId, at: Nanos) {
        if !std::mem::take(&mut self.is_fresh) {
            self.latest = node;
        }
        self.turns.iter_mut().for_each(|turn| _ = turn.1.get_or_insert(at));
    }

    /// The `await` that a wake of this class from elsewhere ends, and since when it has lasted if that is
    /// known. Older places in queues are taken to have been given up.
    pub(super) fn end(&mut self, class: AwaitClass) -> (NodeId, Option<Nanos>) {
        let found = match class {
            AwaitClass::Turn => self.turns.drain(..).next_back(),
            AwaitClass::Event => self.event.map(|node| (node, None)),
            AwaitClass::Signal | AwaitClass::Notice => self.signal.map(|node| (node, None)),
            AwaitClass::Yield => None,
        };
        found.unwrap_or((self.latest, None))
    }

    /// The same where one of the task's own branches gives another its turn. Queues are served in order.
    pub(super) fn end_own_turn(&mut self) -> Option<(NodeId, Nanos)> {
        let (node, since) = self.turns.pop_front()?;
        Some((node, since?))
    }
}
