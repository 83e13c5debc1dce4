//! When things happened. Times are since the run's start.

use super::{Delay, ObjectKind};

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
        /// The longest 256 waits that were not idle, the longest at each of 64 more objects, and the
        /// longest 64 that were idle.
        pub waits: Vec<Wait>,
        /// The longest 256 times in which a task waited for its turn or for a worker, in the order they began.
        #[cfg_attr(feature = "serde", serde(default))]
        pub tasks: Vec<Suspension>,
        /// Which thread the critical path was on, in time order. It may name threads that have no track.
        pub critical: Vec<Leg>,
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
        /// Its life in fewer than 256 parts. The more threads there are, the fewer each has.
        pub states: Vec<State>,
    }

    /// One thread's part in a stretch of the critical path. Where the path changed threads too often
    /// to keep each change, up to three legs share a stretch.
    #[derive(Copy)]
    pub struct Leg {
        /// The thread's number.
        pub thread: u64,
        /// When the stretch began.
        pub start_ns: u64,
        /// When it ended.
        pub end_ns: u64,
        /// For how much of it, at least, the path was on this thread.
        pub ns: u64,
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

    /// A time in which a task was off its worker.
    pub struct Suspension {
        /// A number that no other task has at the same time.
        pub task: u64,
        /// The task's outermost probe.
        pub name: String,
        /// When it began.
        pub start_ns: u64,
        /// When it ended.
        pub end_ns: u64,
        /// The probe that is charged with most of it.
        pub cause: String,
        /// How that reached the task.
        pub how: Delay,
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
        /// It was for work that the waiter had handed to others, as in a join or a call of a pool.
        pub joining: bool,
        /// The probe that is charged with most of it.
        pub cause: String,
        /// The thread that kept it waiting longest, if that is known.
        pub culprit: Option<Culprit>,
        /// The innermost probe around it.
        pub waiter: String,
        /// Where the two paths begin: when the threads last met, or for a lock, when the wait began.
        pub since_ns: u64,
        /// The two paths, the largest difference first. Empty if there is no culprit.
        pub paths: Vec<Step>,
        /// The waits that passed much of it on: the culprit's own, and its culprit's in turn. The
        /// culprit's path then holds code that those others ran.
        #[cfg_attr(feature = "serde", serde(default))]
        pub chain: Vec<Relay>,
    }

    /// A wait that passed its delay on to another.
    pub struct Relay {
        /// The object's name.
        pub object: String,
        /// Its kind.
        pub kind: ObjectKind,
        /// How much of the later wait came through it.
        pub ns: u64,
        /// The number of the thread that held the lock or gave the signal, if that is known.
        pub thread: Option<u64>,
    }

    /// A probe's time on the two paths that explain a wait. An earlier wait on either path is
    /// replaced by its own explanation, so a figure may be negative.
    pub struct Step {
        /// The innermost probe, or one of the names in [`no_probe`](super::no_probe).
        pub probe: String,
        /// On the culprit's path, up to the wait's end. For a lock, on those of all its holders.
        pub culprit_ns: i64,
        /// On the waiter's, up to the wait's start.
        pub waiter_ns: i64,
        /// The first less the second. These add up to about the wait's length.
        pub difference_ns: i64,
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

/// Declares structs that split the time between two moments, each with any fields of its own.
macro_rules! time_splits {
    ($($(#[$meta:meta])* pub struct $name:ident { $($own_fields:tt)* })*) => {
        report_types! {$(
            $(#[$meta])*
            pub struct $name {
                /// When it began.
                pub start_ns: u64,
                /// When it ended.
                pub end_ns: u64,
                /// Compute and memory.
                pub running_ns: u64,
                /// Waiting for another thread.
                pub sync_ns: u64,
                /// The part of that in idle waits and joins.
                pub resting_ns: u64,
                /// Off the CPU, for sleep or I/O.
                pub blocked_ns: u64,
                /// Runnable, without a core.
                pub preempted_ns: u64,
                $($own_fields)*
            }
        )*}
    };
}

time_splits! {
    /// The time of all threads in one part of the run.
    #[derive(Copy, Default)]
    pub struct Period {}

    /// One thread's time in one part of its life. In what order it spent that time is not known.
    pub struct State {
        /// The innermost probe for most of the time outside waits, if one is known to have been.
        pub probe: Option<String>,
    }
}
