//! What is known of a run as a whole.

use super::SiteId;
use crate::Nanos;

/// The facts that close a run's records.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunFacts {
    /// The program's name.
    pub program: String,
    /// It was built with cargo's `dev` profile, or one that inherits from it.
    pub debug_build: bool,
    /// Its file has no symbol table.
    pub is_stripped: bool,
    /// An address in its Rust function `main`, which tells whose program it is.
    pub main: Option<u64>,
    /// When the run began, or the part of it that is reported on.
    pub start: Nanos,
    /// When it ended.
    pub end: Nanos,
    /// What the machine gave it.
    pub supply: CoreSupply,
    /// Why there are no samples, if there are none.
    pub samples: Option<Unavailable>,
    /// Why the samples show no memory stalls, if they show none.
    pub stalls: Option<Unavailable>,
    /// Why threads that slept were not sampled, if others were.
    pub off_cpu_samples: Option<Unavailable>,
    /// Why a thread without a core was not told from one that slept, if it was not.
    pub preemption: Option<Unavailable>,
    /// Why threads were only seen from their first probe or lock on, if they were.
    pub thread_starts: Option<Unavailable>,
    /// Why waits outside the wrappers were not seen, if they were not.
    pub hidden_waits: Option<Unavailable>,
    /// Why there are no events, if there are none.
    pub events: Option<Unavailable>,
    /// `pdbg::Allocator` is the global allocator.
    pub counts_allocations: bool,
    /// Why the recording ended before the program did, if it did.
    pub cut_short: Option<CutShort>,
    /// The cycle counter jumped, and the system's clock took over.
    pub clock_jumped: bool,
    /// The time in which tasks were not traced, as there were too many of their events.
    pub tasks_untraced: Nanos,
    /// They were not being traced at the end, so what any of them waits for then is not known.
    pub has_lost_tasks: bool,
    /// The processes that it has started, where the system tells of them.
    pub children: Option<ChildProcesses>,
    /// Probes that were left out of order or on another thread.
    pub unreliable: Vec<SiteId>,
    /// Calls that were counted but given no node, since their thread's tree was full.
    pub calls_without_node: u64,
    /// Events that a full ring dropped.
    pub lost_events: u64,
    /// Samples for which a ring had no room.
    pub lost_samples: u64,
    /// About how long threads spent in system calls that woke others.
    pub waking: Nanos,
    /// Nanoseconds for taking and releasing a lock that nobody else wants, as measured in this run.
    pub per_lock: f64,
    /// What recording cost.
    pub costs: RecordingCosts,
}

impl RunFacts {
    /// The facts of the part of the run from `start` on, when they were as in `earlier`.
    #[must_use]
    pub fn since(mut self, start: Nanos, earlier: &Self) -> Self {
        self.start = start;
        self.supply = self.supply.since(&earlier.supply);
        self.calls_without_node -= earlier.calls_without_node;
        self.lost_events -= earlier.lost_events;
        self.lost_samples -= earlier.lost_samples;
        self.waking -= earlier.waking;
        self.tasks_untraced -= earlier.tasks_untraced;
        if let (Some(children), Some(earlier)) = (&mut self.children, earlier.children) {
            children.cpu -= earlier.cpu;
        }
        self.costs.counts -= earlier.costs.counts;
        self.costs.timings -= earlier.costs.timings;
        self.costs.system_calls -= earlier.costs.system_calls;
        self.costs.collector -= earlier.costs.collector;
        self
    }
}

/// The children of a process.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ChildProcesses {
    /// The CPU time of those that it has waited for, and of those in `running`.
    pub cpu: Nanos,
    /// How many of the latest that it forked are still there.
    pub running: u32,
}

/// The cores of a process, and how much of them it could have had.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CoreSupply {
    /// The cores that it could be scheduled on when it started.
    pub visible_cores: u32,
    /// The time in which those ran no process at all, where the system tells.
    pub idle: Option<Nanos>,
    /// The tightest limit on its CPU time.
    pub quota: Option<CpuQuota>,
}

/// A control group's limit on CPU time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CpuQuota {
    /// The cores' worth of time that it allows.
    pub cores: f64,
    /// The length of its periods in which it ran out, so that all threads were stopped.
    pub throttled_periods: Nanos,
}

impl CoreSupply {
    /// The cores that the process could use at once. A quota's fraction of one counts as a whole.
    pub fn cores(&self) -> u32 {
        self.quota.map_or(u32::MAX, |quota| quota.cores.ceil() as u32).min(self.visible_cores)
    }

    /// The same, with its counts from when they were as in `earlier`.
    #[must_use]
    pub fn since(mut self, earlier: &Self) -> Self {
        self.idle = self.idle.zip(earlier.idle).map(|(now, then)| now - then);
        if let (Some(quota), Some(earlier)) = (&mut self.quota, earlier.quota) {
            quota.throttled_periods -= earlier.throttled_periods;
        }
        // A host that has since entered a sandbox cannot read its quota any more.
        let unread = earlier.quota.map(|it| CpuQuota { throttled_periods: Nanos::ZERO, ..it });
        self.quota = self.quota.or(unread);
        self
    }
}

/// What recording cost, as measured in this run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RecordingCosts {
    /// Calls and operations that were counted.
    pub counts: u64,
    /// Nanoseconds for counting one.
    pub per_count: f64,
    /// Those of them that were timed.
    pub timings: u64,
    /// Nanoseconds for timing one.
    pub per_timing: f64,
    /// The time that host threads spent in readings, in samples, and in their own starts and ends.
    pub system_calls: Nanos,
    /// The collector's CPU time.
    pub collector: Nanos,
}

/// Why a recording ends before its program does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CutShort {
    /// The program is about to forbid system calls or instructions that pdbg needs.
    Sandbox,
    /// The program is about to give up access to files.
    FileAccess,
    /// The system, or pdbg's share of a limit, has no more memory.
    NoMemory,
}

/// Why something was not measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unavailable {
    /// The portable back end has only clocks.
    Portable,
    /// The user asked for passive mode.
    Passive,
    /// The system refused the collector's thread.
    ThreadRefused,
    /// The system refused a timer.
    TimerRefused,
    /// The sampler and the hooks know only x86-64 and aarch64.
    Architecture,
    /// The accesses of an instruction are decoded only for x86-64.
    NoDecoder,
    /// On this kernel a sample could interrupt a system call.
    OldKernel,
    /// The program runs under Valgrind.
    Valgrind,
    /// The host uses the sampler's signal itself.
    SignalInUse,
    /// The host's seccomp filter forbids the sampler's system calls.
    Sandbox,
    /// The host uses io_uring, and no override can keep samples out of its waits.
    UnseenIoUring,
    /// The system does not let the collector read the state of the process's threads.
    ThreadState,
    /// pdbg is in a shared library, or was built with no overrides.
    NoOverrides,
}
