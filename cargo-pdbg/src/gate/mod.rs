//! Works on finished reports: reads, merges and compares them, and sets thread counts side by side.
//!
//! Only [`read`] and [`read_merged`] touch a file. Nothing here starts a program or reads a clock.

mod changes;
mod comparison;
mod estimate;
mod latency;
mod merge;
mod moved_files;
mod order;
mod paired;
mod pending;
mod sample;
mod saved;
mod scale;
mod single_pair;
mod stack_changes;
mod time_limit;

pub use self::latency::failing_p99;
pub use self::merge::capacity::{capacity_row, settle_account};
pub use changes::{Change, Measure};
pub use comparison::{Comparison, Workload};
pub use merge::{merge, read_merged};
pub use order::PairOrder;
pub use paired::{Judgement, MIN_PAIRS, MIN_PAIRS_TO_PASS, PairedTimes, SlowRuns, Verdict};
pub use pending::PendingComparison;
pub use sample::WorkloadSample;
pub use saved::{parse, read};
pub use scale::{TimedRun, scale};
pub use stack_changes::StackChange;
pub use time_limit::TimeLimit;
