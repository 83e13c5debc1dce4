//! Why threads waited.

use super::ObjectKind;

report_types! {
    /// The waits of one probe at one object that have like causes.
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
        /// They were mostly for work that the waiter had handed to others, as in a join or a call
        /// of a pool.
        pub joining: bool,
        /// What they are charged to, the largest first. These add up to `wait_ns`.
        pub causes: Vec<Cause>,
        /// The culprit's path minus the waiter's, the largest gain first. A negative term is work
        /// that the waiter did and the culprit did not. These add up to about `wait_ns`.
        pub explanation: Vec<Term>,
        /// The objects that the culprit itself waited at, and its culprit in turn, nearest first.
        pub chain: Vec<Link>,
        /// The stack that most often ended them, from the user's own code down to the wake, where
        /// that was seen.
        #[cfg_attr(feature = "serde", serde(default))]
        pub waker: Vec<Function>,
    }

    /// A probe's part in a sum.
    pub struct Term {
        /// The innermost probe, or one of the names in [`no_probe`](super::no_probe).
        pub probe: String,
        /// Its time.
        pub ns: i64,
    }

    /// A wait that passed its delay on.
    pub struct Link {
        /// The object's name.
        pub object: String,
        /// Its kind.
        pub kind: ObjectKind,
        /// How much of the class's waiting came through it.
        pub ns: u64,
    }

    /// A line in a function that was on a stack.
    pub struct Function {
        /// Its name.
        pub name: String,
        /// Its source file. Empty without line tables.
        pub file: String,
        /// The line that drew the most samples, or zero.
        pub line: u32,
    }

    /// How well the threads were used, in the terms of the POP centre. Each is from 0 to 1. Idle
    /// waits, and threads that only start and join others, are left out.
    #[derive(Copy)]
    pub struct Efficiency {
        /// The mean of the threads' useful times, over the largest.
        pub load_balance: f64,
        /// The largest useful time, over the run's length without wake-up latency.
        pub serialisation: f64,
        /// The mean useful time over the wall time, or if higher, the share of the cores in use.
        pub parallel: f64,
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
        /// Where inside it most of that time went, if samples show another function.
        pub function: Option<Function>,
    }
}
