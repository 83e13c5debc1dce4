//! A wait that is still going on when the records are closed.

use super::{KernelWork, NodeId, StackId, ThreadId};
use crate::Nanos;

/// What a thread is waiting for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PendingWait {
    /// The object's node, or for any other sleep in the kernel, that of the innermost probe.
    pub node: NodeId,
    /// When it began. For a sleep, when it was first seen.
    pub since: Nanos,
    /// The address of the lock, the futex or the thread that it waits for, or zero.
    pub address: u64,
    /// Only another thread can end it: it has no timeout, and is not for input.
    pub is_untimed: bool,
    /// The threads that are known to hold what it waits for. A thread holds its own end.
    pub holders: Vec<ThreadId>,
    /// The file and the line of a wrapper's caller.
    pub line: Option<(&'static str, u32)>,
    /// Its stack and its system call, if it has been sampled.
    pub sampled: Option<(StackId, KernelWork)>,
}
