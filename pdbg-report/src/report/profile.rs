//! The rows of the profile: threads, probes, call trees and objects.

use super::{Interval, Time};

report_types! {
    /// A thread, or in a run with very many, a group of ended threads with like names.
    pub struct Thread {
        /// Its name, or `thread-N` for the Nth to be started.
        pub name: String,
        /// How many threads the row stands for.
        pub count: u64,
        /// Its lifetime.
        pub time: Time,
        /// How many samples `time.memory_ns` rests on.
        pub samples: u64,
        /// Its calls.
        pub call_tree: Vec<Call>,
    }

    /// A probe, over all callers and threads.
    pub struct Probe {
        /// Such as `solver::Matrix::factor/for#1`.
        pub name: String,
        /// What it is on.
        pub kind: ProbeKind,
        /// Its source file.
        pub file: String,
        /// Its line.
        pub line: u32,
        /// How often it was entered. Exact.
        pub calls: u64,
        /// For a loop, the iterations of all its runs that have ended. Exact.
        pub iterations: Option<u64>,
        /// Its time with that of the probes inside it, and of the work that it launched. Recursion
        /// is counted once.
        pub total: Time,
        /// Its time without theirs.
        pub own as "self": Time,
        /// How many samples `total.memory_ns` rests on.
        pub samples: u64,
        /// How many samples `self.memory_ns` rests on.
        pub self_samples: u64,
        /// The share of `total`'s running time that was stalled on memory.
        pub memory_interval: Option<Interval>,
        /// The same for `self`.
        pub self_memory_interval: Option<Interval>,
        /// How often it and the probes inside it allocated or reallocated, under `pdbg::Allocator`.
        /// Exact. Recursion is counted once.
        pub allocations: Option<u64>,
        /// The bytes that they asked for.
        pub allocated_bytes: Option<u64>,
        /// The part of `allocations` outside the probes inside it.
        pub self_allocations: Option<u64>,
        /// For async code, how long it was suspended between polls. That is not part of `total`.
        pub suspended_ns: u64,
        /// The lengths of its outermost calls, with the time that they were suspended.
        pub percentiles: Option<Percentiles>,
        /// For async code, the lengths of its polls.
        #[cfg_attr(feature = "serde", serde(default))]
        pub polls: Option<Percentiles>,
        /// It was left out of order or on another thread, so its times may be wrong.
        pub unreliable: bool,
        /// If it launched work on other threads: `total` by thread, its own callers included.
        pub workers: Vec<Worker>,
    }

    /// One thread's part in a probe that launched work.
    pub struct Worker {
        /// The thread's name.
        pub thread: String,
        /// Its time in the probe. For one of rayon's workers, sync includes its time with no job.
        pub time: Time,
        /// How many samples `time.memory_ns` rests on.
        pub samples: u64,
    }

    /// What a probe is on.
    pub enum ProbeKind {
        /// A function or method.
        Function as "function",
        /// A loop.
        Loop as "loop",
        /// A block, statement or expression.
        Block as "block",
        /// A span of `tracing`.
        Span as "span",
    }

    /// The spread of some lengths of time.
    #[derive(Copy, Eq)]
    pub struct Percentiles {
        /// The median.
        pub p50_ns: u64,
        /// The 90th percentile.
        pub p90_ns: u64,
        /// The 99th percentile.
        pub p99_ns: u64,
        /// The longest that was timed.
        pub max_ns: u64,
        /// How many were timed.
        pub timed: u64,
        /// Only a random sample was timed.
        pub sampled: bool,
    }

    /// A node of a call tree. A tree is a list in which each node is followed by those below it,
    /// the longest first. Its first node is the root, whose self time is outside every probe.
    pub struct Call {
        /// The probe's name.
        pub probe: String,
        /// How far it is below the root.
        pub depth: u32,
        /// How often it was entered from here.
        pub calls: u64,
        /// For a loop, its iterations.
        pub iterations: Option<u64>,
        /// Its time with that of the nodes below it.
        pub total: Time,
        /// Its time without theirs.
        pub own as "self": Time,
        /// How many samples `total.memory_ns` rests on.
        pub samples: u64,
        /// The objects that it used itself.
        pub objects: Vec<ObjectUse>,
    }

    /// What one node of a call tree did with an object.
    pub struct ObjectUse {
        /// The object's name.
        pub object: String,
        /// Its kind.
        pub kind: ObjectKind,
        /// Its part of the object's `operations`.
        pub operations: u64,
        /// Its part of the object's `waits`.
        pub waits: u64,
        /// Its part of the object's `wait_ns`.
        pub wait_ns: u64,
    }

    /// All the objects that have one name, or were created at one place.
    pub struct Object {
        /// Its label, or the `file:line` that created it. For a hidden one, the place that waited.
        pub name: String,
        /// Its kind.
        pub kind: ObjectKind,
        /// That file. Empty if it is not known.
        pub file: String,
        /// The line, or zero.
        pub line: u32,
        /// A lock's acquisitions, a condvar's waits and notifies, a barrier's arrivals, a channel's
        /// sends and receives, joins, or hidden waits. Exact.
        pub operations: u64,
        /// How many of those had to wait. Exact.
        pub waits: u64,
        /// How long they waited in all.
        pub wait_ns: u64,
        /// For a lock, how long it was held in all. An estimate where `holds` are sampled.
        pub hold_ns: Option<u64>,
        /// For a lock, the lengths of its holds.
        pub holds: Option<Percentiles>,
    }

    /// What a thread can wait at.
    #[derive(Hash, PartialOrd, Ord)]
    pub enum ObjectKind {
        /// A lock with one holder.
        Mutex as "mutex",
        /// A lock with readers and writers.
        RwLock as "rwlock",
        /// A condition variable.
        Condvar as "condvar",
        /// A barrier.
        Barrier as "barrier",
        /// A channel.
        Channel as "channel",
        /// The end of a thread, or of a scope's threads.
        Join as "join",
        /// Whatever was waited for at one place, where no wrapper saw it.
        Hidden as "hidden",
    }
}

impl ObjectKind {
    /// Whether it is held and released, as opposed to signalled.
    pub fn is_lock(self) -> bool {
        matches!(self, Self::Mutex | Self::RwLock)
    }
}
