//! The time and counts of a thread at a node of its call tree.

use std::ops::AddAssign;

use pdbg_core::Nanos;
use pdbg_core::record::{NodeId, NodeTotals};
use pdbg_report::Time;

use crate::collections::map::Map;

/// What one thread, or a group, did at one node. Times are nanoseconds, and exclude the node's
/// children.
#[derive(Clone, Debug, Default)]
pub struct TimeAccount {
    pub entries: u64,
    pub running: f64,
    /// The part of `running` that was stalled on memory.
    pub memory: f64,
    /// The part of `memory` that went on page faults.
    pub page_faults: f64,
    /// The part of `running` that may be `memory` too, but had too few samples to tell.
    pub unjudged: f64,
    pub sync: f64,
    pub blocked: f64,
    pub preempted: f64,
    pub samples: u64,
    /// At an object's node, the waiting there. It is also `sync` time of the node above.
    pub wait: Nanos,
    /// The part of `wait` that has no events.
    pub untraced_wait: Nanos,
    pub totals: NodeTotals,
}

impl AddAssign<&Self> for TimeAccount {
    #[inline(never)]
    fn add_assign(&mut self, other: &Self) {
        self.entries += other.entries;
        self.running += other.running;
        self.memory += other.memory;
        self.page_faults += other.page_faults;
        self.unjudged += other.unjudged;
        self.sync += other.sync;
        self.blocked += other.blocked;
        self.preempted += other.preempted;
        self.samples += other.samples;
        self.wait += other.wait;
        self.untraced_wait += other.untraced_wait;
        self.totals += &other.totals;
    }
}

impl TimeAccount {
    /// The time outside waits that the code itself is responsible for.
    pub fn busy(&self) -> f64 {
        self.running + self.blocked
    }

    /// The time in every state.
    pub fn all(&self) -> f64 {
        self.busy() + self.sync + self.preempted
    }

    /// The same in whole nanoseconds. Memory stalls count as compute unless the run `has_memory`.
    #[inline(never)]
    pub fn to_time(&self, has_memory: bool) -> Time {
        let whole = |nanos| Nanos::from_f64(nanos).0;
        let memory_ns = has_memory.then(|| whole(self.memory));
        Time {
            compute_ns: whole(self.running).saturating_sub(memory_ns.unwrap_or(0)),
            memory_ns,
            sync_ns: whole(self.sync),
            blocked_ns: whole(self.blocked),
            preempted_ns: whole(self.preempted),
        }
    }
}

/// Takes as much of `wanted` as `from` has.
pub fn take_up_to(from: &mut f64, wanted: f64) -> f64 {
    let taken = wanted.min(*from).max(0.0);
    *from -= taken;
    taken
}

/// Accounts by the node that launched their work, which is the root if none did, and by their own.
pub type AccountsByLauncher = Map<(NodeId, NodeId), TimeAccount>;
