//! How a program's time changed with its number of threads.

use super::{Link, Term};

report_types! {
    /// The run of median length at one thread count. The five `_ns` after `ideal_ns` say where the
    /// speed-up went. They add up to the wall time less that of perfect scaling, and
    /// each is negative where the program gained.
    #[derive(Default)]
    pub struct ScalingStep {
        /// The thread count that was asked for.
        pub threads: u32,
        /// The run's length.
        pub wall_ns: u64,
        /// Its length with perfect scaling from the first step, as far as the cores allow. If it is
        /// zero, that is the first step's length over the ratio of the threads.
        #[cfg_attr(feature = "serde", serde(default))]
        pub ideal_ns: u64,
        /// Lost because the threads ran for longer in all.
        pub extra_work_ns: i64,
        /// Lost because they waited for each other.
        pub waiting_ns: i64,
        /// Lost because they slept or did I/O.
        pub blocked_ns: i64,
        /// Lost because they lacked a core.
        pub preempted_ns: i64,
        /// Lost because they had no work, or had not started or had ended.
        pub unused_ns: i64,
        /// The probes whose own running time grew most since the first step, and by how much.
        pub probes: Vec<Term>,
        /// The same for the user's functions that have no probe, with their calls of libraries.
        #[cfg_attr(feature = "serde", serde(default))]
        pub functions: Vec<Term>,
        /// The objects whose waiting grew most, idle waits and joins aside, and by how much.
        pub objects: Vec<Link>,
    }
}
