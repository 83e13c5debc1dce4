//! The account: what every core did.

report_types! {
    /// The time that the cores spent on one use.
    pub struct Capacity {
        /// The use.
        pub usage as "use": CoreUse,
        /// Its time, over all cores.
        pub ns: u64,
        /// The part of that which the program could have used for its work.
        pub lost_ns: u64,
        /// The code that it is traced to, the most first. These add up to `ns`.
        pub causes: Vec<CapacityCause>,
        /// Its time in each period of `capacity_period_ns`. A merged report has none.
        pub periods: Vec<u64>,
    }

    /// The code that some of a use is traced to.
    pub struct CapacityCause {
        /// The probe, or where there is none, the user's function. Other names are in parentheses.
        pub probe: String,
        /// Its time.
        pub ns: u64,
        /// The part of that which was lost.
        #[cfg_attr(feature = "serde", serde(default))]
        pub lost_ns: u64,
        /// Its source file, or nothing.
        #[cfg_attr(feature = "serde", serde(default))]
        pub file: String,
        /// The line in it that had the most of that time, or zero.
        #[cfg_attr(feature = "serde", serde(default))]
        pub line: u32,
    }

    /// What a core did.
    #[derive(Hash, PartialOrd, Ord)]
    pub enum CoreUse {
        /// It ran the program's work, in its own code or a dependency's.
        Working as "working",
        /// It waited for memory, or for a contended cache line.
        Stalled as "stalled",
        /// It ran locks, channels, schedulers, thread starts, polling or spinning.
        Coordinating as "coordinating",
        /// It ran the allocator.
        Allocating as "allocating",
        /// It ran system calls or page faults, other than for coordinating.
        Kernel as "kernel",
        /// It was idle, while a thread waited for another.
        Waiting as "waiting",
        /// It was idle, while the program waited for a file, pipe, socket or timer.
        Io as "io",
        /// It was idle, with no thread or no work for it.
        Unused as "unused",
        /// It was given to other processes, or withheld by a quota.
        Taken as "taken",
        /// It ran pdbg.
        Pdbg as "pdbg",
        /// None of these is known.
        Unexplained as "unexplained",
    }

    /// What the account and the findings come to.
    pub enum Verdict {
        /// There is a finding.
        Findings as "findings",
        /// There is none, yet a tenth or more of the capacity is lost or was not seen.
        Unexplained as "unexplained",
        /// The account shows that little was lost.
        Healthy as "healthy",
    }
}

impl CoreUse {
    /// Every use, in the order of a report's rows.
    pub const ALL: [Self; 11] = [
        Self::Working,
        Self::Stalled,
        Self::Coordinating,
        Self::Allocating,
        Self::Kernel,
        Self::Waiting,
        Self::Io,
        Self::Unused,
        Self::Taken,
        Self::Pdbg,
        Self::Unexplained,
    ];

    /// Whether the core ran nothing of the program's.
    pub fn is_idle(self) -> bool {
        matches!(self, Self::Waiting | Self::Io | Self::Unused | Self::Taken)
    }
}
