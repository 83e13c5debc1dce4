//! Why threads waited.

use std::fmt;

use super::ObjectKind;
use crate::{figures, paths};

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

    /// Threads or tasks that wait alike, and were still waiting when the report was made.
    pub struct Waiting {
        /// The name of the thread that has waited longest, or the outermost probe of the tasks.
        pub waiter: String,
        /// They are tasks.
        pub tasks: bool,
        /// How many there are.
        pub count: u64,
        /// The object's name, or the system call that they sleep in.
        pub object: String,
        /// The user's function that waits, or else the innermost probe.
        pub function: String,
        /// The user's file that has the wait, or nothing.
        pub file: String,
        /// Its line, or zero.
        pub line: u32,
        /// How long the first of them has waited, which may be longer than a window.
        pub waited_ns: u64,
        /// The threads that are known to hold the lock, or the one that is joined.
        pub holders: Vec<String>,
        /// They wait for work, a timer or input, which is no loss.
        pub idle: bool,
        /// They wait for other threads or tasks to end.
        pub joining: bool,
        /// The frames from that line down to the wait, the outermost first.
        pub stack: Vec<Function>,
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

/// Such as `worker-1 and 2 more, for 1.50 s at journal, in app::save (src/main.rs:7), held by main`.
impl fmt::Display for Waiting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.tasks { "task " } else { "" }, self.waiter)?;
        if self.count > 1 {
            write!(f, " and {} more", self.count - 1)?;
        }
        write!(f, ", for {} at {}", figures::time(self.waited_ns), self.object)?;
        if !self.function.starts_with('(') && !self.object.ends_with(&self.function) {
            write!(f, ", in {}", paths::without_trait(&self.function))?;
        }
        let place = paths::place(&self.file, self.line).to_string();
        if !self.file.is_empty() && !self.object.ends_with(&place) {
            write!(f, " ({place})")?;
        }
        if !self.holders.is_empty() {
            let relation = if self.joining { "joining" } else { "held by" };
            write!(f, ", {relation} {}", self.holders.join(" and "))?;
        }
        Ok(())
    }
}
