//! What a stretch of a task's time is charged to, and how that reached the task.

use pdbg_core::record::NodeId;
use pdbg_report::{Delay, no_probe};

use super::ids::{CodeLocation, ObjectId};
use crate::collections::map::Map;
use crate::thresholds::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TaskCause {
    pub route: Route,
    pub source: Source,
}

/// How a cause reached a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Route {
    /// It is the task's own.
    Own,
    /// The task was ready, and had no worker.
    Ready,
    /// It waited for its turn, at the `await` with this node.
    Queued(NodeId),
    /// It waited there for something to be done for it.
    Served(NodeId),
    /// Its thread waited at this object.
    Object(ObjectId),
}

/// What went on at the end of a chain of waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Ran(CodeLocation),
    /// It slept or did I/O, on a thread.
    Blocked(CodeLocation),
    /// It awaited a timer, a socket or unknown code, at this node.
    Awaited(NodeId),
    /// Code that is known only by this node of its wake held what the task waited for.
    Held(NodeId),
    /// It ran, too briefly to be placed. The samples of all such stretches tell where.
    Brief(BriefStretch),
    Scheduling,
    Preempted,
    Other,
}

/// A part of a poll: from the node at which the task started or last waited, to that of a wake, if any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BriefStretch {
    pub from: NodeId,
    pub to: NodeId,
}

impl Source {
    pub fn by(self, route: Route) -> TaskCause {
        TaskCause { route, source: self }
    }

    /// Its innermost probe, if it is code. That of a brief stretch is only the one at its end.
    pub fn location(self, location_of: impl Fn(NodeId) -> CodeLocation) -> Option<CodeLocation> {
        match self {
            Self::Ran(location) | Self::Blocked(location) => Some(location),
            Self::Awaited(node) | Self::Held(node) => Some(location_of(node)),
            Self::Brief(BriefStretch { from, to }) => {
                Some(location_of(if to == NodeId::ROOT { from } else { to }))
            }
            Self::Scheduling | Self::Preempted | Self::Other => None,
        }
    }

    /// The name that stands for it if it has no probe.
    pub fn no_probe(self) -> &'static str {
        match self {
            Self::Scheduling => no_probe::WAKE_UP,
            Self::Preempted => no_probe::PREEMPTED,
            Self::Other => no_probe::OTHER,
            _ => no_probe::UNPROBED,
        }
    }

    /// Whether it is code, which could be changed.
    pub fn is_code(self) -> bool {
        !matches!(self, Self::Scheduling | Self::Preempted | Self::Other)
    }
}

impl TaskCause {
    pub const OTHER: Self = Self { route: Route::Own, source: Source::Other };

    pub fn delay(self) -> Delay {
        match (self.route, self.source) {
            (Route::Ready, _) | (Route::Own, Source::Scheduling | Source::Preempted) => {
                Delay::Ready
            }
            (Route::Queued(_) | Route::Served(_) | Route::Object(_), _) => Delay::Waiting,
            (Route::Own, Source::Blocked(_)) => Delay::Blocked,
            (Route::Own, Source::Awaited(_) | Source::Held(_)) => Delay::Awaiting,
            (Route::Own, _) => Delay::Running,
        }
    }

    /// The same cause as it reaches a task that waits, by the `outer` route, for the one that had it. The
    /// last queue in a chain is the one that counts, since the others only pass its delay on.
    pub fn passed_on(self, outer: Route) -> Self {
        match self.route {
            Route::Queued(_) | Route::Object(_) => self,
            Route::Ready if self.source.is_code() => self,
            _ => self.source.by(outer),
        }
    }
}

/// Nanoseconds by cause.
#[derive(Clone, Default)]
pub struct CauseTimes(Map<TaskCause, f64>);

impl CauseTimes {
    #[inline(never)]
    pub fn add(&mut self, cause: TaskCause, time: f64) {
        match self.0.get_within(MAX_TASK_CAUSES, cause) {
            Some(sum) => *sum += time,
            None => *self.0.get_or_default(TaskCause::OTHER) += time,
        }
    }

    pub fn add_scaled(&mut self, other: &Self, factor: f64) {
        other.iter().for_each(|(cause, time)| self.add(cause, factor * time));
    }

    pub fn iter(&self) -> impl Iterator<Item = (TaskCause, f64)> {
        self.0.iter().copied()
    }

    /// The sum of each cause's time times its `share`.
    #[inline(never)]
    pub fn sum(&self, share: &dyn Fn(TaskCause) -> f64) -> f64 {
        self.iter().map(|(cause, time)| share(cause) * time).sum()
    }

    /// The time of the causes that are `wanted`.
    #[inline(never)]
    pub fn time_of(&self, wanted: &dyn Fn(TaskCause) -> bool) -> f64 {
        self.sum(&|cause| f64::from(u8::from(wanted(cause))))
    }

    pub fn total(&self) -> f64 {
        self.sum(&|_| 1.0)
    }
}
