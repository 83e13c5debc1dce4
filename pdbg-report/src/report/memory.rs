//! Memory stalls: how sure their share is, and their lines, data and cache lines.

/// With fewer samples than this, a share of memory stalls would be a guess.
pub const ENOUGH_SAMPLES: u64 = 20;

report_types! {
    /// The evidence for `memory_ns`.
    #[derive(Default)]
    pub struct Memory {
        /// How many samples were taken, less those that could not be decoded where others are.
        pub samples: u64,
        /// The share of all running time that was stalled.
        pub interval: Option<Interval>,
        /// The part of `time.memory_ns` that went on page faults.
        pub page_fault_ns: u64,
        /// Why `memory_ns` is missing, if it is.
        pub unavailable: Option<String>,
    }

    /// Where a share lies, from 0 to 1, with 95% confidence as far as sampling goes. Its upper end
    /// also allows for accesses that drew too few samples to be judged.
    #[derive(Copy)]
    pub struct Interval {
        /// Its lower end.
        pub low: f64,
        /// Its upper end.
        pub high: f64,
    }

    /// Some code that the sampler found, as far as the program's symbols and line tables tell.
    #[derive(Default, Eq, Hash, PartialOrd, Ord)]
    pub struct Location {
        /// The innermost probe around it.
        pub probe: String,
        /// Its function. Empty in a stripped program.
        pub function: String,
        /// Its source file. Empty without line tables.
        pub file: String,
        /// Its line, or zero.
        pub line: u32,
    }

    /// A line of source, or without line tables, a function.
    pub struct SourceLine {
        /// Where it is.
        pub location: Location,
        /// Its running time. An estimate from `samples`.
        pub running_ns: u64,
        /// The part of that in which it was stalled.
        pub memory_ns: u64,
        /// How many samples fell on it.
        pub samples: u64,
        /// The share of its running time that was stalled.
        pub memory_interval: Interval,
    }

    /// All the data of one name.
    pub struct Data {
        /// Its label, its path, where it was allocated, or else the code that used it. A copy that
        /// cannot be charged to its source or its target alone has the names of both.
        pub name: String,
        /// What named it.
        pub kind: DataKind,
        /// The source file that watched, created, allocated or used it, if that is known.
        pub file: String,
        /// The line, or zero.
        pub line: u32,
        /// The time that was stalled on it. An estimate from `samples`.
        pub memory_ns: u64,
        /// How many samples its accesses held up.
        pub samples: u64,
        /// How the threads shared it, as far as samples saw.
        pub pattern: Pattern,
        /// For a watched slice or array, its length.
        pub items: Option<u64>,
        /// The code that stalled on it, the longest first.
        pub code: Vec<DataCode>,
        /// The threads that used it.
        pub threads: Vec<DataThread>,
    }

    /// What named some data.
    #[derive(PartialOrd, Ord)]
    pub enum DataKind {
        /// `pdbg::watch`.
        Watch as "watch",
        /// It is a wrapped lock, with its content.
        Lock as "lock",
        /// The symbol of a `static`.
        Static as "static",
        /// `pdbg::Allocator`.
        Allocation as "allocation",
        /// Nothing named it.
        Unnamed as "unnamed",
    }

    /// How threads share some data.
    pub enum Pattern {
        /// One thread uses it, or each has a part of its own.
        Private as "private",
        /// It is written, and after that only read.
        WriteOnce as "write-once",
        /// Several threads read it, and it is hardly written, or never.
        ReadMostly as "read-mostly",
        /// One thread writes it while others read it.
        ProducerConsumer as "producer-consumer",
        /// Threads write it in turns.
        Migratory as "migratory",
        /// Threads write it at the same time.
        WriteMany as "write-many",
    }

    /// The stalls of some code on some data.
    pub struct DataCode {
        /// The code.
        pub location: Location,
        /// Its part of the data's stalls.
        pub memory_ns: u64,
    }

    /// One thread's use of some data.
    pub struct DataThread {
        /// The thread's name.
        pub thread: String,
        /// Its part of the data's stalls.
        pub memory_ns: u64,
        /// It was seen writing.
        pub writes: bool,
        /// For a watched slice or array, the indexes that its samples span.
        pub ranges: Vec<IndexRange>,
    }

    /// Some items of a slice.
    #[derive(Copy, Eq)]
    pub struct IndexRange {
        /// The index of the first.
        pub first: u64,
        /// The index of the last.
        pub last: u64,
    }

    /// A cache line that threads kept taking from each other.
    pub struct CacheLine {
        /// The address of its first byte.
        pub address: u64,
        /// Whether the threads used the same bytes of it.
        pub sharing: Sharing,
        /// How the threads shared it.
        pub pattern: Pattern,
        /// The time that was stalled on it. An estimate from `samples`.
        pub memory_ns: u64,
        /// How many samples it held up.
        pub samples: u64,
        /// Which access stalled for which other, the longest first.
        pub stalls: Vec<Invalidation>,
    }

    /// Whether the threads that share a cache line share its data.
    pub enum Sharing {
        /// They use different bytes.
        FalseSharing as "false-sharing",
        /// They use the same bytes.
        TrueSharing as "true-sharing",
    }

    /// One access's stalls for a cache line that another had taken.
    pub struct Invalidation {
        /// The access that stalled.
        pub stalled: Access,
        /// A write of another thread, or where only this thread writes, a read.
        pub by: Access,
        /// How long it stalled.
        pub memory_ns: u64,
    }

    /// A thread's use of some bytes of a cache line.
    #[derive(Eq, PartialOrd, Ord)]
    pub struct Access {
        /// The thread's name.
        pub thread: String,
        /// Its first byte, from the start of the cache line.
        pub offset: u32,
        /// How many bytes.
        pub size: u32,
        /// It writes them.
        pub writes: bool,
        /// The name of their data.
        pub data: String,
        /// Its first byte, from the start of that data, where this is known.
        pub data_offset: Option<u64>,
        /// Its code.
        pub location: Location,
    }
}

impl Interval {
    /// The Wilson score interval of a `share` of `samples`. Its upper end also counts the share that
    /// was `unjudged`.
    pub fn of(share: f64, unjudged: f64, samples: u64) -> Self {
        const Z: f64 = 1.96;
        let samples = samples as f64;
        let end = |share: f64, side: f64| {
            let share = share.clamp(0.0, 1.0);
            let margin = Z * (samples * share * (1.0 - share) + Z * Z / 4.0).sqrt();
            let end = (samples * share + Z * Z / 2.0 + side * margin) / (samples + Z * Z);
            (end.clamp(0.0, 1.0) * 1e4).round() / 1e4
        };
        Self { low: end(share, -1.0), high: end(share + unjudged, 1.0) }
    }
}

impl Location {
    /// The most exact name that it has: its line, its function or its probe.
    pub fn place(&self) -> String {
        match (self.file.as_str(), self.function.as_str()) {
            ("", "") => self.probe.clone(),
            ("", function) => function.to_owned(),
            (file, _) => crate::paths::place(file, self.line),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Interval;

    #[test]
    fn an_interval_narrows_with_samples_and_allows_for_the_unjudged() {
        let ends = |interval: Interval| [interval.low, interval.high];
        assert_eq!(ends(Interval::of(0.5, 0.0, 0)), [0.0, 1.0]);
        assert_eq!(ends(Interval::of(0.5, 0.0, 100)), [0.4038, 0.5962]);
        assert_eq!(ends(Interval::of(0.0, 0.5, 100)), [0.0, 0.5962]);
    }
}
