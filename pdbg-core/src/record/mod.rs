//! The plain records that the collector delivers: all that the analysis ever learns of a run.
//!
//! A site, node, stack or piece of code is defined before the first record that names it. The records of
//! one thread are in time order. Those of different threads are too, except that one may come late
//! when its thread lost the core while writing it; a release always comes before the wait it ends.

mod data;
mod event;
mod pending;
mod run;
mod site;
mod stack;
mod sync_stats;
mod task;
mod thinning;
mod transaction;

use std::ops::{AddAssign, Range};

pub use data::{InstructionSet, ProcessInfo, Region, RegionOwner, RegionSlot, StaticSymbol};
pub use event::{CpuUsage, Event, WaitOutcome};
pub use pending::PendingWait;
pub use run::{
    ChildProcesses, CoreSupply, CpuQuota, CutShort, RecordingCosts, RunFacts, Unavailable,
};
pub use site::{
    ClosureKind, ContentLayout, ExecutionMode, Frame, LockContent, ObjectKind, Parallelism,
    ProbeKind, SiteInfo, SiteKind, is_std_or_pdbg,
};
pub use stack::{FileKind, KernelWork, OffCpuSample, OpenFile, StackId, StackInfo};
pub use sync_stats::{GapBucket, GapKind, SyncCount, SyncStats, SyncTime};
pub use task::{CallRole, LABEL_PART_BYTES, LONG_STRETCH, PackedNanos, TaskEvent, TaskId};
pub use thinning::{BRIEF_HOLD, BRIEF_SIGNAL, MIN_TRACED_ROUNDS, Thinning};
pub use transaction::{
    AttemptTotals, ConflictPair, ConflictSide, TransactionCall, TransactionCount,
};

use crate::Nanos;

/// A closure that a thread runs more often than once in this time may stop entering its probe. Entering
/// keeps the processor from overlapping one item with the next, which can cost each 50 ns.
pub const TINY_CLOSURE: Nanos = Nanos::micros(1);

/// A thread of the host. Threads are numbered from zero in the order they were started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadId(pub u64);

/// A probe, or all the objects that were created at one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SiteId(pub u32);

impl SiteId {
    /// Stands for a probe where there is none.
    pub const ROOT: Self = Self(0);
}

/// A site, reached through one chain of probes. Nodes are numbered in the order they are defined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u32);

impl NodeId {
    /// Outside every probe. It needs no definition.
    pub const ROOT: Self = Self(0);
}

/// One lock, barrier or the like, told from others that exist at the same time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectInstance(pub u32);

impl ObjectInstance {
    /// That of a wrapper. Two share one only if they lie a multiple of 32 GiB apart.
    #[inline(always)]
    pub fn of_meter(address: u64) -> Self {
        Self((address >> 3) as u32)
    }
}

/// One fact about the run.
#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// Defines a site.
    Site(SiteId, Box<SiteInfo>),
    /// Defines the next node.
    Node(NodeInfo),
    /// Defines the next stack.
    Stack(StackInfo),
    /// Defines the machine code around a sampled address.
    Code(Box<CodeSnippet>),
    /// Defines what holds for all samples.
    Process(Box<ProcessInfo>),
    /// Defines a region, in place of any that had its slot.
    Region(Region),
    /// The whole process was stopped for about this time, as by `SIGSTOP`. It comes before any
    /// record from after that.
    Pause(Range<Nanos>),
    /// The most that the records which follow are thinned.
    Thinning(Thinning),
    /// A window of tracing has opened, in which every task has a new id.
    TaskWindow,
    /// Something that happened on a thread, and when.
    Thread(ThreadId, Nanos, ThreadRecord),
}

/// Something that happened on a thread.
#[derive(Clone, Debug, PartialEq)]
pub enum ThreadRecord {
    /// The thread began. Where it is known: which thread started it, and when.
    Start(Option<(ThreadId, Nanos)>),
    /// The thread wrote this down itself.
    Event(Event<NodeId>),
    /// The sampler interrupted the thread while it ran.
    Sample(Box<Sample<NodeId>>),
    /// The collector found the thread asleep in the kernel.
    OffCpu(Box<OffCpuSample<NodeId>>),
    /// The collector saw the thread in this node, running or not.
    Seen(NodeId),
    /// The thread began a hidden wait at this node. Only a traced or long one has this record.
    Waiting(NodeId),
    /// The records are being closed, and the thread waits on.
    Pending(Box<PendingWait>),
    /// The increase in a node's other counters since they were last read.
    Totals(NodeId, Box<NodeTotals>),
    /// The increase in the statistics of an object's node since they were last read.
    SyncStats(NodeId, Box<SyncStats>),
    /// The increase in its counts of transactions since they were last read.
    Transactions(Box<[TransactionCount]>),
    /// The thread ended, or the run did. It had this name.
    End(Option<Box<str>>),
}

/// A node's place in the call tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeInfo {
    /// The node that it was reached from.
    pub parent: NodeId,
    /// Its probe, or the objects that `parent` used.
    pub site: SiteId,
    /// The site is also further up the chain, so its time is already counted there.
    pub recursive: bool,
    /// Entries go on with an earlier call, such as a future's later polls, and are not calls.
    pub resumed: bool,
    /// Entries are runs of closures of this kind, which are `resumed` too.
    pub closure: Option<ClosureKind>,
}

/// The counters of a node that are read only when its thread or the run ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NodeTotals {
    /// Iterations of a loop.
    pub iterations: u64,
    /// Operations on an object that had to wait.
    pub waits: u64,
    /// How long others waited while a lock was held here, summed over the waiters.
    pub blocking: Nanos,
    /// The part of the untraced waiting that a full ring kept from being traced.
    pub lost_wait: Nanos,
    /// The part of the untraced waiting that is in waits which were not brief.
    pub thinned_wait: Nanos,
    /// The part of `blocking` in holds that were not brief, and were thinned out.
    pub thinned_blocking: Nanos,
    /// How long a future was suspended between polls.
    pub suspended: Nanos,
    /// Allocations and reallocations.
    pub allocations: u64,
    /// The bytes that they asked for.
    pub allocated_bytes: u64,
    /// In passive mode, where there are no events: the estimated time of all calls or holds.
    pub estimated: Nanos,
}

impl AddAssign<&Self> for NodeTotals {
    fn add_assign(&mut self, other: &Self) {
        self.iterations = self.iterations.saturating_add(other.iterations);
        self.waits += other.waits;
        self.blocking += other.blocking;
        self.lost_wait += other.lost_wait;
        self.thinned_wait += other.thinned_wait;
        self.thinned_blocking += other.thinned_blocking;
        self.suspended += other.suspended;
        self.allocations += other.allocations;
        self.allocated_bytes = self.allocated_bytes.saturating_add(other.allocated_bytes);
        self.estimated += other.estimated;
    }
}

/// A thread as the sampler found it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample<N> {
    /// The innermost probe.
    pub node: N,
    /// The CPU time that the sample stands for.
    pub weight: Nanos,
    /// The address of the next instruction to run.
    pub address: u64,
    /// The first general registers, in the order of their encoding: RAX, RCX, RDX, ... or X0, X1, ...
    pub registers: [u64; 16],
    /// For each of those that points into a small allocation, the probe that made it.
    pub allocated_in: [Option<SiteId>; 16],
    /// The instruction at `address` had already begun: it faulted, or is a string instruction.
    pub restarted: bool,
    /// How long its core then took for a fixed number of additions, which measures the core's
    /// speed.
    pub speed_test: Nanos,
    /// Its stack.
    pub stack: StackId,
    /// What the kernel spent the time on. On x86-64, page faults show only in the decoded instruction.
    pub kernel: Option<KernelWork>,
    /// The thread was in a slow path of pdbg's, which any system call is then for.
    pub is_in_recorder: bool,
}

impl<N> Sample<N> {
    /// The same sample, with its node named in another way.
    pub fn at_node<M>(self, node: M) -> Sample<M> {
        let Self {
            weight,
            address,
            registers,
            allocated_in,
            restarted,
            speed_test,
            stack,
            kernel,
            is_in_recorder,
            ..
        } = self;
        Sample {
            node,
            weight,
            address,
            registers,
            allocated_in,
            restarted,
            speed_test,
            stack,
            kernel,
            is_in_recorder,
        }
    }
}

/// A copy of the machine code around a sampled address. It serves for all of that address's block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeSnippet {
    /// The sampled address.
    pub address: u64,
    /// The address of the first byte.
    pub start: u64,
    /// As much as could be read, which may be nothing.
    pub bytes: Vec<u8>,
}

impl CodeSnippet {
    /// The size and the alignment of a block.
    pub const BLOCK: u64 = 128;
}
