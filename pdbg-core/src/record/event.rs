//! What a host thread writes into its ring.

use super::{ObjectInstance, TaskEvent, ThreadId};
use crate::Nanos;

/// One entry in a thread's ring. `N` names a node: by its index in the thread's own tree while it
/// is in the ring, and by [`NodeId`](super::NodeId) once it is collected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event<N> {
    /// A traced call began.
    Enter(N),
    /// A traced call ended.
    Leave {
        /// The call's node.
        node: N,
        /// The innermost traced call that is still open.
        back_to: N,
        /// The call's length.
        took: Nanos,
    },
    /// A call that was not traced, or the hold of a lock, was timed.
    Timed {
        /// The call's or the lock's node.
        node: N,
        /// Its length.
        took: Nanos,
        /// How many calls or holds it stands for.
        weight: u32,
    },
    /// A node's counters: running totals in the ring, and their gain once collected.
    Count {
        /// The node.
        node: N,
        /// Its entries, traced or not.
        entries: u64,
        /// Time in waits at it that have no event of their own.
        untraced_wait: Nanos,
    },
    /// The time that the thread has spent runnable without a core, in all. A `Checkpoint` follows.
    RunDelay(Nanos),
    /// Every count up to now has been written.
    Checkpoint {
        /// The innermost probe, traced or not.
        current: N,
        /// The thread's use of the CPU, where that was read.
        usage: Option<CpuUsage>,
    },
    /// A wait ended. Every count up to now has been written.
    Wait {
        /// The object's node.
        node: N,
        /// The object.
        instance: ObjectInstance,
        /// When the wait began.
        since: Nanos,
        /// How it ended.
        outcome: WaitOutcome,
    },
    /// The next wait also had to take this lock again before it could end.
    Relock(ObjectInstance),
    /// The site of this node has the stack from which the next `Signal` is given.
    Waker(N),
    /// The thread is about to end others' waits. It follows a `Checkpoint`.
    Signal {
        /// The object that they wait at.
        instance: ObjectInstance,
        /// Whether it is for every waiter, or for one.
        all: bool,
    },
    /// The thread is about to release a lock that others wait for. It follows a `Checkpoint`.
    Release {
        /// The lock's node.
        node: N,
        /// The lock.
        instance: ObjectInstance,
        /// When the hold began, or if that was not read, when the first waiter came.
        since: Nanos,
    },
    /// The thread is about to start this one. It follows a `Checkpoint`.
    Spawn(ThreadId),
    /// The site of this node has the thread's stack, as it starts a thread or enters async code.
    Stack(N),
    /// Something happened to a task or a request.
    Task(TaskEvent<N>),
    /// Events are missing before this one.
    Lost,
}

// Every thread has a ring of these.
const _: () = assert!(size_of::<Event<u32>>() == 24);

/// How a wait ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitOutcome {
    /// Another thread ended it, as far as the waiter can tell.
    Woken,
    /// No signal was given during it: one had just come before, or it woke for no reason.
    Unsignalled,
    /// Its time ran out.
    TimedOut,
    /// It was still going on when the run ended.
    Unfinished,
}

/// A reading of a thread's use of the CPU. The first one of a thread is only a baseline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CpuUsage {
    /// Its CPU time in all.
    pub cpu: Nanos,
    /// It gave up the core since the last reading, or may have.
    pub slept: bool,
    /// The core was taken from it since the last reading, or may have been.
    pub preempted: bool,
}

impl CpuUsage {
    /// Less time off the CPU than this is the error of the two clocks.
    pub const ERROR: Nanos = Nanos::micros(10);
}

impl<N> Event<N> {
    /// The same event, with its nodes named in another way.
    pub fn map_nodes<M>(self, mut name: impl FnMut(N) -> M) -> Event<M> {
        match self {
            Self::Enter(node) => Event::Enter(name(node)),
            Self::Leave { node, back_to, took } => {
                Event::Leave { node: name(node), back_to: name(back_to), took }
            }
            Self::Timed { node, took, weight } => Event::Timed { node: name(node), took, weight },
            Self::Count { node, entries, untraced_wait } => {
                Event::Count { node: name(node), entries, untraced_wait }
            }
            Self::RunDelay(delay) => Event::RunDelay(delay),
            Self::Checkpoint { current, usage } => {
                Event::Checkpoint { current: name(current), usage }
            }
            Self::Wait { node, instance, since, outcome } => {
                Event::Wait { node: name(node), instance, since, outcome }
            }
            Self::Relock(instance) => Event::Relock(instance),
            Self::Waker(node) => Event::Waker(name(node)),
            Self::Signal { instance, all } => Event::Signal { instance, all },
            Self::Release { node, instance, since } => {
                Event::Release { node: name(node), instance, since }
            }
            Self::Spawn(thread) => Event::Spawn(thread),
            Self::Stack(node) => Event::Stack(name(node)),
            Self::Task(event) => Event::Task(event.map_nodes(name)),
            Self::Lost => Event::Lost,
        }
    }
}
