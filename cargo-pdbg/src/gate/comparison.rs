//! The result of a comparison. But for the stacks, its fields are those of `compare --json`.

use pdbg_report::Finding;
use serde::Serialize;

use super::changes::Change;
use super::paired::{SlowRuns, Verdict};
use super::stack_changes::StackChange;

/// The verdict on a change, and what accounts for it.
#[derive(Debug, Serialize)]
pub struct Comparison {
    /// The worst of the workloads'.
    pub verdict: Verdict,
    /// Whether any workload fails.
    pub fails: bool,
    /// The slow-down that fails, such as 0.05.
    pub threshold: f64,
    /// The program, or each of its benchmarks, the worst first.
    pub workloads: Vec<Workload>,
    /// What could not be compared, and how the two builds differ.
    pub notes: Vec<String>,
}

/// The comparison of a program, or of one benchmark.
#[derive(Debug, Serialize)]
pub struct Workload {
    /// The benchmark's name.
    pub benchmark: Option<String>,
    /// What the figures are for each one of, if not for a whole run.
    pub per: Option<String>,
    /// Its own verdict.
    pub verdict: Verdict,
    /// It is slower, or inconclusive with a slow-down too large to let through.
    pub fails: bool,
    /// Why, where the interval does not say.
    pub reason: Option<String>,
    /// The pairs of runs that it rests on.
    pub pairs: usize,
    /// How many of those had a slow run.
    pub slow_runs: SlowRuns,
    /// Base's typical time.
    pub base_ns: f64,
    /// That times `ratio`.
    pub new_ns: f64,
    /// New's time over base's.
    pub ratio: f64,
    /// The bounds on that, given enough pairs.
    pub interval: Option<(f64, f64)>,
    /// The figures that changed.
    pub changes: Vec<Change>,
    /// The findings that new has and base has not.
    pub new_findings: Vec<Finding>,
    /// Both sides' stacks, which only the page has.
    #[serde(skip)]
    pub stacks: Vec<StackChange>,
}
