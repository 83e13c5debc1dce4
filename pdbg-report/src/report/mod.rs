//! The report: the one input of every renderer. Its fields are those of the JSON.

/// Declares the report's types, with their derives and their JSON. A field's key is its name, unless
/// it is given with `as`.
macro_rules! report_types {
    ($($(#[$meta:meta])* pub $keyword:ident $name:ident $body:tt)*) => {$(
        report_types!(@$keyword $(#[$meta])* $name $body);
    )*};
    (@struct $(#[$meta:meta])* $name:ident {
        $($(#[$field_meta:meta])* pub $field:ident $(as $key:literal)?: $type:ty,)*
    }) => {
        report_types! {
            @derive $(#[$meta])* #[cfg_attr(not(feature = "construct"), non_exhaustive)]
            pub struct $name {$(
                $(#[$field_meta])* $(#[cfg_attr(feature = "serde", serde(rename = $key))])?
                pub $field: $type,
            )*}
        }
        #[cfg(feature = "render")]
        crate::impl_to_json!($name { $($field $(as $key)?),* });
    };
    (@enum $(#[$meta:meta])* $name:ident {
        $($(#[$variant_meta:meta])* $variant:ident as $text:literal,)*
    }) => {
        report_types! {
            @derive $(#[$meta])* #[derive(Copy, Eq)] #[non_exhaustive]
            pub enum $name {$(
                $(#[$variant_meta])* #[cfg_attr(feature = "serde", serde(rename = $text))]
                $variant,
            )*}
        }
        impl $name {
            /// Its name in the JSON, the text and budgets.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }
        #[cfg(feature = "render")]
        impl crate::json::ToJson for $name {
            fn write_json(&self, out: &mut crate::json::Writer) {
                self.name().write_json(out);
            }
        }
    };
    (@derive $item:item) => {
        #[derive(Clone, Debug, PartialEq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        $item
    };
}

mod capacity;
mod findings;
mod memory;
mod profile;
#[cfg(test)]
mod published;
mod scaling;
mod stacks;
mod tasks;
mod time;
mod timeline;
mod transactions;
mod waits;

pub use capacity::{Capacity, CapacityCause, CoreUse, Verdict};
pub use findings::{Confidence, Finding, FindingKind};
pub use memory::{
    Access, CacheLine, Data, DataCode, DataKind, DataThread, ENOUGH_SAMPLES, IndexRange, Interval,
    Invalidation, Location, Memory, Pattern, Sharing, SourceLine,
};
pub use profile::{
    Call, Object, ObjectKind, ObjectUse, Percentiles, Probe, ProbeKind, Thread, Worker,
};
pub use scaling::ScalingStep;
pub use stacks::{
    FrameKind, FunctionTime, KernelTime, Origin, PeriodTime, StackFrame, StackNode, Stacks,
};
pub use tasks::{
    Delay, LatencyBucket, LatencyHistogram, LatencyTerm, Request, RequestStep, SlowRequest,
    TaskWait,
};
pub use time::Time;
pub use timeline::{
    Culprit, Leg, Period, Relay, Slice, State, Step, Suspension, Timeline, Track, Wait,
};
pub use transactions::{Conflict, Touch, Transactions};
pub use waits::{Cause, Efficiency, Function, Link, Term, WaitClass, Waiting};

/// The version of the JSON that this release writes.
pub const FORMAT: u32 = 2;

/// The names that stand where a probe's would, for time that belongs to none.
pub mod no_probe {
    /// Time outside every probe.
    pub const UNPROBED: &str = "(unprobed)";
    /// The latency between the end of a wait's cause and the waiter's running again.
    pub const WAKE_UP: &str = "(wake-up)";
    /// Small terms that were dropped.
    pub const OTHER: &str = "(other)";
    /// Time whose cause was not seen.
    pub const UNEXPLAINED: &str = "(unexplained)";
    /// Time in which a task's thread had no core.
    pub const PREEMPTED: &str = "(preempted)";
    /// The cores for which the program never had threads.
    pub const NO_THREADS: &str = "(no threads)";
}

report_types! {
    /// Where a run's time went, and why its threads waited. Times are nanoseconds.
    #[derive(Default)]
    pub struct Report {
        /// The version of the JSON.
        pub format: u32,
        /// Whether pdbg was recording. If not, everything else is empty.
        pub recorded: bool,
        /// Why recording ended early or could not enter the program, if so. Then no budget passes.
        pub cut_short: Option<String>,
        /// The program's name.
        pub program: String,
        /// For one of criterion's benchmarks, its name. It was repeated for a fixed time, so only its
        /// shares, and its figures per call, mean anything.
        pub benchmark: Option<String>,
        /// The run's length, or that of the window.
        pub wall_ns: u64,
        /// Under `PDBG_WINDOW`, how long the run had lasted when the window began. All other figures
        /// are the window's, and other times count from its start.
        #[cfg_attr(feature = "serde", serde(default))]
        pub window_start_ns: Option<u64>,
        /// The program went on after this report.
        #[cfg_attr(feature = "serde", serde(default))]
        pub ongoing: bool,
        /// The CPU time of its child processes, which is in no other figure.
        #[cfg_attr(feature = "serde", serde(default))]
        pub children_ns: Option<u64>,
        /// The cores available to it.
        pub cores: u32,
        /// What the run comes to. A report without an account has none.
        #[cfg_attr(feature = "serde", serde(default))]
        pub verdict: Option<Verdict>,
        /// The account: what the cores did. The rows add up to `cores` times `wall_ns`.
        #[cfg_attr(feature = "serde", serde(default))]
        pub capacity: Vec<Capacity>,
        /// The length of each of its periods. The first begins with the run.
        #[cfg_attr(feature = "serde", serde(default))]
        pub capacity_period_ns: u64,
        /// The time of the host's threads, each from its start to its end.
        pub time: Time,
        /// The part of `time.sync_ns` in which threads waited for work, or in which those that
        /// only start and join others did so.
        pub idle_ns: u64,
        /// What the estimate of memory stalls rests on.
        pub memory: Memory,
        /// The host's threads, in the order they were started.
        pub threads: Vec<Thread>,
        /// Every probe that ran, the most self time first.
        pub probes: Vec<Probe>,
        /// The call trees of all threads, merged.
        pub call_tree: Vec<Call>,
        /// The functions on the call stacks, the most self time first.
        #[cfg_attr(feature = "serde", serde(default))]
        pub functions: Vec<FunctionTime>,
        /// The time in the kernel, the most running time first. An estimate from samples.
        #[cfg_attr(feature = "serde", serde(default))]
        pub kernel: Vec<KernelTime>,
        /// The call stacks.
        #[cfg_attr(feature = "serde", serde(default))]
        pub stacks: Stacks,
        /// Every object that was used, the most waiting first, and joins last.
        pub objects: Vec<Object>,
        /// Classes of waits, the longest first, and joins last.
        pub waits: Vec<WaitClass>,
        /// The waits of tasks, the longest first. A task that awaits a timer or a socket does not wait.
        #[cfg_attr(feature = "serde", serde(default))]
        pub task_waits: Vec<TaskWait>,
        /// Who was still waiting at the end, the longest first, and the idle last.
        #[cfg_attr(feature = "serde", serde(default))]
        pub waiting: Vec<Waiting>,
        /// The kinds of request, the most time first.
        #[cfg_attr(feature = "serde", serde(default))]
        pub requests: Vec<Request>,
        /// The lines of source that stalled on memory longest. Empty if the run hardly stalled.
        pub lines: Vec<SourceLine>,
        /// The data that was stalled on, the longest first.
        pub data: Vec<Data>,
        /// The cache lines that threads took from each other, the longest stalls first.
        pub cache_lines: Vec<CacheLine>,
        /// What the run's length was made of, the largest first. These add up to `wall_ns`.
        pub critical_path: Vec<Term>,
        /// How well the threads were used, where their waits were traced.
        pub efficiency: Option<Efficiency>,
        /// Every name of a transaction, the most lost time first.
        pub transactions: Vec<Transactions>,
        /// Every abort: those on one key, the most first, then those on other keys, and last the
        /// unexplained.
        pub conflicts: Vec<Conflict>,
        /// What to change, the most recoverable wall time first.
        pub findings: Vec<Finding>,
        /// From `cargo pdbg scale`, each thread count in rising order. The report is the last one's.
        pub scaling: Vec<ScalingStep>,
        /// When things happened, at a fixed size.
        #[cfg_attr(feature = "serde", serde(default))]
        pub timeline: Timeline,
        /// What was unusual about the run, and what could not be seen.
        pub notes: Vec<Note>,
        /// What recording cost.
        pub overhead: Overhead,
    }

    /// What recording cost.
    #[derive(Default)]
    pub struct Overhead {
        /// The time taken from the program's threads: their own work of recording, the collector's as
        /// far as no core was free for it, and their wait for the last report.
        pub estimated_ns: u64,
        /// All the CPU time of the collector's thread.
        pub collector_ns: u64,
        /// Events that a full ring dropped. No count and no wait's duration is lost with them.
        pub lost_events: u64,
        /// Samples that a full ring dropped. Their time is shared out by the others.
        pub lost_samples: Option<u64>,
    }

    /// Something to know before trusting the figures.
    pub struct Note {
        /// How much it matters.
        pub kind: NoteKind,
        /// One or two sentences.
        pub message: String,
    }

    /// How much a note matters.
    pub enum NoteKind {
        /// The run may not be like the one that the user cares about.
        Warning as "warning",
        /// Something could not be measured.
        Unseen as "unseen",
    }
}

impl Report {
    /// Brings a report that was saved in an older format up to this one. What it did not measure stays empty.
    pub fn migrate(&mut self) {
        if self.format == 1 {
            // Its percentiles of code that was suspended are those of polls.
            for probe in self.probes.iter_mut().filter(|probe| probe.suspended_ns > 0) {
                probe.polls = probe.percentiles.take();
            }
            self.format = 2;
        }
    }

    /// The threads' time, less `idle_ns`. Budgeted shares are shares of this.
    pub fn busy_ns(&self) -> u64 {
        self.time.total_ns().saturating_sub(self.idle_ns)
    }

    /// The time of all the cores, which the account adds up to.
    pub fn cores_ns(&self) -> u64 {
        self.wall_ns.saturating_mul(self.cores.into())
    }

    /// The account's time in one use.
    pub fn capacity_ns(&self, usage: CoreUse) -> u64 {
        self.capacity.iter().filter(|row| row.usage == usage).map(|row| row.ns).sum()
    }

    /// The account's time, without that of the cores for which the program never had threads.
    pub fn usable_ns(&self) -> u64 {
        let causes = self.capacity.iter().flat_map(|row| &row.causes);
        let spare =
            causes.filter(|cause| cause.probe == no_probe::NO_THREADS).map(|cause| cause.ns);
        self.capacity.iter().map(|row| row.ns).sum::<u64>().saturating_sub(spare.sum())
    }

    /// The account's time that was lost.
    pub fn lost_capacity_ns(&self) -> u64 {
        self.capacity.iter().map(|row| row.lost_ns).sum()
    }

    /// The waiting that was not idle.
    pub fn lost_sync_ns(&self) -> u64 {
        self.time.sync_ns.saturating_sub(self.idle_ns)
    }
}
