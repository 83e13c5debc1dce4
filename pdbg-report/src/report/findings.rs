//! What to change, and what that would gain.

use super::Function;

report_types! {
    /// One cause of lost time, and its remedy.
    pub struct Finding {
        /// What is wrong.
        pub kind: FindingKind,
        /// The probe that is charged with most of the loss.
        pub probe: String,
        /// The user's own function that is charged with most of the loss, if one is.
        #[cfg_attr(feature = "serde", serde(default))]
        pub function: Option<String>,
        /// The file to change.
        pub file: String,
        /// The line.
        pub line: u32,
        /// The frames from that line down to the evidence, the outermost first.
        #[cfg_attr(feature = "serde", serde(default))]
        pub stack: Vec<Function>,
        /// The object's name, or where there is none, that of the thread that the others left behind.
        pub subject: String,
        /// The wall time that the remedy could recover. An estimate.
        pub lost_ns: u64,
        /// The likeliest wall time now over that with the remedy, unless the run would be no shorter.
        pub speedup: Option<f64>,
        /// The lowest and the highest that are likely, at most a factor of three apart.
        #[cfg_attr(feature = "serde", serde(default))]
        pub speedup_range: Option<[f64; 2]>,
        /// If it delays requests: their 99th percentile now, and that predicted with the remedy.
        #[cfg_attr(feature = "serde", serde(default))]
        pub p99_ns: Option<[u64; 2]>,
        /// How sure the diagnosis is.
        pub confidence: Confidence,
        /// The evidence.
        pub message: String,
        /// One edit to try.
        pub remedy: String,
    }

    /// What is wrong.
    pub enum FindingKind {
        /// Some threads ran out of work while others went on.
        LoadImbalance as "load-imbalance",
        /// One thread worked through a phase in which no other took part.
        SerialSection as "serial-section",
        /// Threads waited for a lock.
        LockContention as "lock-contention",
        /// Threads waited for what another thread makes.
        SlowStage as "slow-stage",
        /// Threads wrote different data that lie in one cache line.
        FalseSharing as "false-sharing",
        /// Threads wrote the same data, so its cache line went to and fro.
        TrueSharing as "true-sharing",
        /// Code waited for data that was not in the cache.
        MemoryBound as "memory-bound",
        /// Synchronisation that protects or orders nothing.
        UnnecessarySync as "unnecessary-sync",
        /// Synchronisation of a kind that does not suit its use.
        InappropriateSync as "inappropriate-sync",
        /// Transactions aborted each other.
        TransactionConflict as "transaction-conflict",
        /// More threads were runnable than there were cores.
        Oversubscription as "oversubscription",
        /// Code ran for longer in all, the more threads there were.
        ExtraWork as "extra-work",
        /// Handing work over cost more than doing it.
        FineGrained as "fine-grained",
        /// Threads waited or spun for each other inside the allocator.
        AllocatorContention as "allocator-contention",
        /// The time went in the kernel, or in waits inside it.
        SystemOverhead as "system-overhead",
        /// A file, pipe or socket set the pace.
        IoBound as "io-bound",
        /// Tasks queued for a permit or a pooled resource.
        PoolExhaustion as "pool-exhaustion",
        /// A poll that computed for long kept ready tasks from a worker.
        StalledRuntime as "stalled-runtime",
        /// The slowest requests took several times as long as the typical one.
        TailLatency as "tail-latency",
        /// Threads or tasks wait for each other, and none can go on.
        Deadlock as "deadlock",
    }

    /// How sure a diagnosis is.
    pub enum Confidence {
        /// The loss and its cause were both seen.
        Measured as "measured",
        /// The waits were seen, but their cause or their cost is an inference.
        Suspected as "suspected",
    }
}

impl FindingKind {
    /// Every kind.
    pub const ALL: [Self; 20] = [
        Self::LoadImbalance,
        Self::SerialSection,
        Self::LockContention,
        Self::SlowStage,
        Self::FalseSharing,
        Self::TrueSharing,
        Self::MemoryBound,
        Self::UnnecessarySync,
        Self::InappropriateSync,
        Self::TransactionConflict,
        Self::Oversubscription,
        Self::ExtraWork,
        Self::FineGrained,
        Self::AllocatorContention,
        Self::SystemOverhead,
        Self::IoBound,
        Self::PoolExhaustion,
        Self::StalledRuntime,
        Self::TailLatency,
        Self::Deadlock,
    ];

    /// Its name at the start of a sentence.
    pub fn title(self) -> String {
        let mut title = match self {
            Self::FineGrained => "fine-grained work".to_owned(),
            Self::IoBound => "I/O-bound".to_owned(),
            _ => self.name().replace('-', " "),
        };
        title[..1].make_ascii_uppercase();
        title
    }
}
