//! When things happened. Times are since the run's start.

use super::ObjectKind;

report_types! {
    /// The run at a fixed size, however long it was: its shape, and its longest calls and waits.
    /// It is empty in passive mode and in a merged report.
    #[derive(Default)]
    pub struct Timeline {
        /// What all threads did in each of at most 128 equal parts of the run.
        pub periods: Vec<Period>,
        /// The first threads, and all that are named below.
        pub tracks: Vec<Track>,
        /// The longest 512 of the calls that were traced, in the order they began. They nest.
        pub calls: Vec<Slice>,
        /// The longest 128 holds of a lock that others waited for.
        pub holds: Vec<Slice>,
        /// The longest 256 waits that were not idle, and the longest 64 that were.
        pub waits: Vec<Wait>,
    }

    /// The time of all threads in one part of the run.
    #[derive(Copy, Default)]
    pub struct Period {
        /// When it began.
        pub start_ns: u64,
        /// When it ended.
        pub end_ns: u64,
        /// Compute and memory.
        pub running_ns: u64,
        /// Waiting for another thread.
        pub sync_ns: u64,
        /// Off the CPU, for sleep or I/O.
        pub blocked_ns: u64,
        /// Runnable, without a core.
        pub preempted_ns: u64,
    }

    /// A thread.
    pub struct Track {
        /// Its number. Threads are numbered from zero in the order they were started.
        pub thread: u64,
        /// Its name.
        pub name: String,
        /// When it began.
        pub start_ns: u64,
        /// When it ended, or the run did.
        pub end_ns: u64,
    }

    /// One call, or one hold of a lock.
    pub struct Slice {
        /// The thread's number.
        pub thread: u64,
        /// The probe's or the lock's name.
        pub name: String,
        /// When it began.
        pub start_ns: u64,
        /// When it ended, or its thread did.
        pub end_ns: u64,
    }

    /// One wait.
    pub struct Wait {
        /// The number of the thread that waited.
        pub thread: u64,
        /// The object's name.
        pub object: String,
        /// Its kind.
        pub kind: ObjectKind,
        /// When it began.
        pub start_ns: u64,
        /// When it ended, or the run did.
        pub end_ns: u64,
        /// It was for work that had not come, and so no loss.
        pub idle: bool,
        /// The probe that is charged with most of it.
        pub cause: String,
        /// The thread that kept it waiting longest, if that is known.
        pub culprit: Option<Culprit>,
    }

    /// A thread that kept another waiting.
    #[derive(Copy)]
    pub struct Culprit {
        /// Its number.
        pub thread: u64,
        /// When it signalled, or released the lock.
        pub until_ns: u64,
    }
}
