//! What a thread writes down of the tasks that it polls and wakes, and of whole calls.

use std::num::NonZeroU32;

use crate::Nanos;

/// After this long without a [`TaskEvent`], the next one follows a checkpoint. So the thread's path tells
/// what ran in any stretch between two of them that is this long.
pub const LONG_STRETCH: Nanos = Nanos::millis(1);
/// The bytes of a label that one event holds.
pub const LABEL_PART_BYTES: usize = 18;

/// All the probed futures that one waker wakes. A later task may have the same id, but not one from
/// another window of tracing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(pub NonZeroU32);

/// An [`Event`](super::Event) of async code or of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskEvent<N> {
    /// The thread began to poll one of a task's outermost probed futures. Polls may nest.
    PollStart {
        /// The task.
        task: TaskId,
        /// The future's node.
        root: N,
        /// The future had not been polled before.
        is_first: bool,
    },
    /// The poll gave its waker to something. The site of this node has the stack, where that is read.
    Await(N),
    /// The poll ended: with the future suspended in this probe, or else done.
    PollEnd(Option<N>),
    /// The thread is about to wake a task.
    Wake {
        /// That task.
        task: TaskId,
        /// As for `Await`.
        node: N,
    },
    /// A call of async code or a request has ended, or was cancelled.
    Called {
        /// A node of its probe.
        node: N,
        /// The task that it ran in, if any.
        task: Option<TaskId>,
        /// Its length, suspensions included.
        took: PackedNanos,
        /// How many calls it stands for in the percentiles, which may be none.
        weight: u16,
        /// What else it is recorded for.
        role: CallRole,
    },
    /// A part of the label of the request that is running.
    Label {
        /// The text, filled up with zeros.
        bytes: [u8; LABEL_PART_BYTES],
        /// It begins the label.
        is_first: bool,
    },
}

/// A time that is aligned to only four bytes, so that these events are no larger than the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(Rust, packed(4))]
pub struct PackedNanos(pub Nanos);

/// Why the latency of a call is to be explained.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallRole {
    /// It is not.
    Sample,
    /// It is async, and no probed future polled it.
    Outermost,
    /// It is any other call that is marked as a request.
    Request,
}

impl<N> TaskEvent<N> {
    pub(super) fn map_nodes<M>(self, mut name: impl FnMut(N) -> M) -> TaskEvent<M> {
        match self {
            Self::PollStart { task, root, is_first } => {
                TaskEvent::PollStart { task, root: name(root), is_first }
            }
            Self::Await(node) => TaskEvent::Await(name(node)),
            Self::PollEnd(node) => TaskEvent::PollEnd(node.map(name)),
            Self::Wake { task, node } => TaskEvent::Wake { task, node: name(node) },
            Self::Called { node, task, took, weight, role } => {
                TaskEvent::Called { node: name(node), task, took, weight, role }
            }
            Self::Label { bytes, is_first } => TaskEvent::Label { bytes, is_first },
        }
    }
}
