//! Judges one saved run of each side. Their times alone prove little, so the verdict "slower" needs a
//! witness that a slow machine would not move.

use std::collections::BTreeSet;

use super::changes::{Change, Measure};
use super::compare::Workload;
use super::paired::Verdict;
use crate::figures::time;

/// Between two lone runs, a share of the time must move by this much to be more than noise.
const SHIFT: f64 = 0.10;
/// And the run must have grown by this much.
const LEAST_SHIFT_NS: f64 = 10e6;
/// A slow-down that fails with no witness. Another machine or a busy one seldom costs so much.
const MAX_UNEXPLAINED: f64 = 0.75;
const IN_TURN: &str = "To settle it, run both in turn with --base-rev or --base-cmd.";

/// How much more new's report has than base's, for each repeat of the workload.
#[derive(Clone, Copy, Default)]
pub(super) struct Growth {
    pub(super) wall_ns: f64,
    /// What could be put down to a lack of cores.
    pub(super) preempted_ns: f64,
}

pub(super) fn judge(workload: &mut Workload, profiled: Growth, threshold: f64) {
    let is_slower = workload.ratio > 1.0 + threshold;
    // A benchmark's profile holds its set-up too. It bears out only a change of about its own size.
    let is_witness = workload.benchmark.is_none()
        || is_slower && profiled.wall_ns <= 2.0 * (workload.new_ns - workload.base_ns);
    let count = risen_count(workload, threshold).filter(|_| is_witness);
    let share = risen_share(workload, profiled).filter(|_| is_witness);
    let (verdict, mut reason) = match (is_slower, count, share) {
        (true, Some(count), _) => {
            (Verdict::Slower, format!("A count bears the time out: {count}."))
        }
        (true, _, Some(share)) => {
            (Verdict::Slower, format!("A share bears the time out: {share}."))
        }
        (true, ..) => (
            Verdict::Inconclusive,
            format!(
                "No count or share bears the time out, and one run of each proves little. {IN_TURN}"
            ),
        ),
        (false, Some(count), _) => (
            Verdict::Inconclusive,
            format!("The time held, in one run of each, but {count}. {IN_TURN}"),
        ),
        (false, ..) if is_witness => (
            Verdict::Pass,
            "Neither the time nor a count rose by that much, in one run of each.".to_owned(),
        ),
        (false, ..) => {
            (Verdict::Pass, "The time did not rise by that much, in one run of each.".to_owned())
        }
    };
    let is_too_large = is_slower && workload.ratio > 1.0 + MAX_UNEXPLAINED;
    if verdict == Verdict::Inconclusive && is_too_large {
        let limit = 100.0 * MAX_UNEXPLAINED;
        reason += &format!(" It fails all the same, since the slow-down is over {limit}%.");
    }
    workload.fails = verdict == Verdict::Slower || is_too_large;
    (workload.verdict, workload.reason) = (verdict, Some(reason));
}

/// A count that rose past the threshold. A probe that was only added or renamed is no more work.
fn risen_count(workload: &Workload, threshold: f64) -> Option<String> {
    let added = workload
        .changes
        .iter()
        .filter(|change| change.measure == Measure::Calls && change.base == 0.0);
    let added: BTreeSet<_> = added.map(|change| &change.probe).collect();
    let counts = workload.changes.iter().filter(|change| change.measure.is_count());
    let risen = counts
        .filter(|change| change.new > change.base * (1.0 + threshold))
        .find(|change| !added.contains(&change.probe))?;
    let [base, new] = [risen.base, risen.new].map(|count| (count * 100.0).round() / 100.0);
    Some(format!("the {} of {} rose from {base} to {new}", risen.measure.name(), risen.subject()))
}

/// A part of the run that grew by more than a slower machine would have made it.
fn risen_share(workload: &Workload, profiled: Growth) -> Option<String> {
    let growth = workload.new_ns - workload.base_ns;
    if profiled.preempted_ns > growth / 2.0 || (workload.per.is_none() && growth < LEAST_SHIFT_NS) {
        return None;
    }
    let parts = workload
        .changes
        .iter()
        .filter(|change| matches!(change.measure, Measure::OwnTime | Measure::Waiting));
    let beyond_the_rest =
        |change: &&Change| change.new - change.base * workload.ratio >= SHIFT * workload.new_ns;
    let part = parts.filter(beyond_the_rest).max_by(|a, b| a.size().total_cmp(&b.size()))?;
    let what = if part.measure == Measure::Waiting { "the waiting at" } else { "the time in" };
    let [base, new] = [part.base, part.new].map(|nanos| time(nanos as u64));
    Some(format!("{what} {} grew faster than the run, from {base} to {new}", part.subject()))
}
