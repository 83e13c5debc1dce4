//! Why threads waited, and what to do about it.

use super::ObjectKind;

report_types! {
    /// The waits of one probe at one object.
    pub struct WaitClass {
        /// The object's name.
        pub object: String,
        /// Its kind.
        pub kind: ObjectKind,
        /// The innermost probe around the waits.
        pub waiter: String,
        /// Their length in all.
        pub wait_ns: u64,
        /// The part of that in brief waits, which were timed but explained from a sample.
        pub sampled_ns: u64,
        /// They were waits for work that had not come, and so no loss.
        pub idle: bool,
        /// What they are charged to, the largest first. These add up to `wait_ns`.
        pub causes: Vec<Cause>,
    }

    /// Code that made others wait.
    pub struct Cause {
        /// The innermost probe, or one of the names in [`no_probe`](super::no_probe).
        pub probe: String,
        /// The waiting that it is charged with.
        pub ns: u64,
        /// The part of that in which it was asleep or doing I/O.
        pub blocked_ns: u64,
        /// The part in which it had no core.
        pub preempted_ns: u64,
    }

    /// One cause of lost time, and its remedy.
    pub struct Finding {
        /// What is wrong.
        pub kind: FindingKind,
        /// The probe that is charged with most of the loss.
        pub probe: String,
        /// The file to change.
        pub file: String,
        /// The line.
        pub line: u32,
        /// The object's name.
        pub subject: String,
        /// The wall time that the remedy could recover. An estimate.
        pub lost_ns: u64,
        /// The wall time now over that with the remedy, where it can be predicted.
        pub speedup: Option<f64>,
        /// How sure the diagnosis is.
        pub confidence: Confidence,
        /// The evidence.
        pub message: String,
        /// One edit to try.
        pub remedy: String,
    }

    /// What is wrong.
    #[derive(Copy, Eq)]
    #[cfg_attr(feature = "serde", serde(rename_all = "kebab-case"))]
    pub enum FindingKind {
        /// Some threads ran out of work while others went on.
        LoadImbalance,
        /// Threads waited for a lock.
        LockContention,
        /// Threads waited for what another thread makes.
        SlowStage,
    }

    /// How sure a diagnosis is.
    #[derive(Copy, Eq)]
    #[cfg_attr(feature = "serde", serde(rename_all = "kebab-case"))]
    pub enum Confidence {
        /// The loss and its cause were both seen.
        Measured,
        /// The waits were seen, but their cause or their cost is an inference.
        Suspected,
    }
}
