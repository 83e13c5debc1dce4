//! Requests, and what tasks waited for.

use super::{Percentiles, Term};

report_types! {
    /// The calls of a probe that is marked as a request. Where none is, they are those of an outermost
    /// async function or span with many short calls.
    pub struct Request {
        /// The probe's name.
        pub name: String,
        /// How many there were. Exact.
        pub count: u64,
        /// Their latencies.
        pub percentiles: Option<Percentiles>,
        /// The same in fixed buckets.
        #[cfg_attr(feature = "serde", serde(default))]
        pub histogram: Option<LatencyHistogram>,
        /// How many of them were traced. The rest of these fields is of those.
        pub traced: u64,
        /// What the middle half took on average, the largest part first.
        pub typical: Vec<LatencyTerm>,
        /// What the slowest 1% had more of on average, the largest part first.
        pub tail: Vec<LatencyTerm>,
        /// The slowest few, the slowest first.
        pub slowest: Vec<SlowRequest>,
    }

    /// The latencies of the requests that have ended. Where only a sample was timed, all is an estimate.
    pub struct LatencyHistogram {
        /// How many there were.
        pub count: u64,
        /// The sum of their latencies.
        pub sum_ns: u64,
        /// In rising order. Each includes those before it.
        pub buckets: Vec<LatencyBucket>,
    }

    /// The requests that took no longer than some time.
    #[derive(Copy, Eq)]
    pub struct LatencyBucket {
        /// That time.
        pub max_ns: u64,
        /// How many there were.
        pub count: u64,
    }

    /// A part of a request's latency, charged to the code that caused it.
    pub struct LatencyTerm {
        /// The probe, or where there is none, the user's function. Other names are in parentheses.
        pub probe: String,
        /// Its time.
        pub ns: u64,
        /// How most of that reached the request.
        pub how: Delay,
        /// The code's source file, or nothing.
        pub file: String,
        /// The line in it, or zero.
        pub line: u32,
    }

    /// How some code took a task's time.
    pub enum Delay {
        /// The task ran it.
        Running as "running",
        /// The task ran it, and it slept or did I/O without awaiting.
        Blocked as "blocked",
        /// The task awaited a timer, a socket, or code that has no probe.
        Awaiting as "awaiting",
        /// The task waited for another task or a thread, which was in that code.
        Waiting as "waiting",
        /// The task was ready, and its worker was in that code.
        Ready as "ready",
    }

    /// One request.
    pub struct SlowRequest {
        /// What the program called it, if anything.
        pub label: Option<String>,
        /// When it began, since the run's start.
        pub start_ns: u64,
        /// Its latency.
        pub ns: u64,
        /// Its timeline, which adds up to `ns`. Many brief steps in a row are grouped by their code.
        pub steps: Vec<RequestStep>,
    }

    /// A stretch of one request's time.
    pub struct RequestStep {
        /// The code that it is charged to, as in [`LatencyTerm`].
        pub probe: String,
        /// How that reached the request.
        pub how: Delay,
        /// For a wait, what it was at, such as `mutex at src/main.rs:7`.
        pub at: Option<String>,
        /// Its length.
        pub ns: u64,
    }

    /// The traced waits of tasks at one `await`, or for a worker.
    pub struct TaskWait {
        /// What they waited at, such as `mutex`, `full channel` or `worker`.
        pub object: String,
        /// The innermost probe around the `await`. Nothing for a worker.
        pub waiter: String,
        /// The user's file that has it, or nothing.
        pub file: String,
        /// Its line, or zero.
        pub line: u32,
        /// How many there were.
        pub waits: u64,
        /// Their length in all.
        pub wait_ns: u64,
        /// What they are charged to, the largest first.
        pub causes: Vec<Term>,
    }
}

impl Delay {
    /// Words that go before the name of the code.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Blocked => "blocked in",
            Self::Awaiting => "awaiting in",
            Self::Waiting => "waiting for",
            Self::Ready => "ready behind",
        }
    }
}
