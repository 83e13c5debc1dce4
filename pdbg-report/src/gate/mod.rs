//! Works on finished reports: reads, merges and compares them, and sets thread counts side by side.
//!
//! Only [`read`] touches a file. Nothing here starts a program or reads a clock.

mod changes;
mod compare;
mod merge;
mod paired;
mod saved;
mod scale;
mod student;
#[cfg(all(test, feature = "analysis"))]
mod tests;

pub use changes::{Change, Measure};
pub use compare::{Comparison, Sample, Trial, Workload};
pub use merge::merge;
pub use paired::{LEAST_PAIRS, Order, Pairs, Verdict};
pub use saved::read;
pub use scale::{TimedRun, scale};
