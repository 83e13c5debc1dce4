//! A performance debugger for multithreaded Rust. It says where the time went, and which code made
//! other threads wait.
//!
//! Put [`#[probe]`](macro@probe) on functions and loops, and use [`pdbg::sync`](sync) in place of
//! `std::sync`:
//!
//! ```
//! use pdbg::{probe, sync::Mutex};
//!
//! #[probe]
//! fn tally(words: &[&str], letters: &Mutex<usize>) {
//!     #[probe]
//!     for word in words {
//!         *letters.lock().unwrap() += word.len();
//!     }
//! }
//!
//! let letters = Mutex::named("letters", 0);
//! std::thread::scope(|scope| {
//!     scope.spawn(|| tally(&["stall", "wait"], &letters));
//!     scope.spawn(|| tally(&["wake"], &letters));
//! });
//! assert_eq!(letters.into_inner().unwrap(), 13);
//! ```
//!
//! Then run with `--release --features pdbg/enabled`. There is no set-up call, and the report goes
//! to standard error when the program ends. Without the feature, all of this compiles to the plain
//! code.

#[doc(hidden)]
pub mod __private;
mod allocator;
#[cfg(all(feature = "enabled", feature = "criterion"))]
mod benchmark;
mod reports;
mod request;
#[cfg(feature = "tracing")]
pub mod tracing;
mod transaction;
mod watch;

pub use pdbg_macros::probe;
pub use pdbg_sync::{parking_lot, sync, thread};

pub use self::allocator::Allocator;
pub use self::report::Report;
pub use self::reports::{profile, snapshot};
pub use self::request::label_request;
pub use self::transaction::Transaction;
pub use self::watch::{Watch, watch};

#[cfg(feature = "enabled")]
pdbg_core::before_main!(pdbg_runtime::start);

/// The parts of a [`Report`].
pub mod report {
    pub use pdbg_report::{
        Access, BadInput, BudgetError, CacheLine, Call, Capacity, CapacityCause, Cause, Confidence,
        Conflict, CoreUse, Culprit, Data, DataCode, DataKind, DataThread, Delay, Efficiency,
        Finding, FindingKind, FrameKind, Function, FunctionTime, IndexRange, Interval,
        Invalidation, KernelTime, LatencyTerm, Leg, Link, Location, Memory, Note, NoteKind, Object,
        ObjectKind, ObjectUse, Origin, Outcome, Overhead, Pattern, Percentiles, Period, PeriodTime,
        Probe, ProbeKind, Report, Request, RequestStep, ScalingStep, Sharing, Slice, SlowRequest,
        SourceLine, StackFrame, StackNode, Stacks, State, Step, Suspension, TaskWait, Term, Thread,
        Time, Timeline, Touch, Track, Transactions, Verdict, Wait, WaitClass, Worker, no_probe,
    };
}
