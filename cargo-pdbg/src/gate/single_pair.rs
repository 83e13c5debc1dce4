//! Judges one saved run of each side. Their times alone prove little, so the verdict "slower" needs
//! support from a count or a share, which a slow machine would not change.

use std::collections::BTreeSet;

use pdbg_report::figures::time;

use super::changes::{Change, Measure};
use super::comparison::Workload;
use super::paired::Verdict;

/// Between two lone runs, a share of the time must move by this much to be more than noise.
const MIN_SHARE_SHIFT: f64 = 0.10;
/// A share supports a slow-down only if the run grew by this much.
const MIN_SLOWDOWN_NS: f64 = 10e6;
/// A slow-down that fails without such support. Another machine or a busy one seldom costs so much.
const MAX_UNEXPLAINED_SLOWDOWN: f64 = 0.75;
const RERUN_ADVICE: &str = "To settle it, run both in turn with --base-rev or --base-cmd.";

/// How much more new's report has than base's, for each repeat of the workload.
#[derive(Clone, Copy, Default)]
pub(super) struct ProfileGrowth {
    pub(super) wall_ns: f64,
    /// The growth that a lack of cores could explain.
    pub(super) preempted_ns: f64,
}

pub(super) fn judge(workload: &mut Workload, profiled: ProfileGrowth, threshold: f64) {
    let is_slower = workload.ratio > 1.0 + threshold;
    // A benchmark's profile holds its set-up too. It bears out only a change of about its own size.
    let is_profile_relevant = workload.benchmark.is_none()
        || is_slower && profiled.wall_ns <= 2.0 * (workload.new_ns - workload.base_ns);
    let count = risen_count(workload, threshold).filter(|_| is_profile_relevant);
    let share = risen_share(workload, profiled).filter(|_| is_profile_relevant);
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
                "No count or share bears the time out, and one run of each proves little. {RERUN_ADVICE}"
            ),
        ),
        (false, Some(count), _) => (
            Verdict::Inconclusive,
            format!("The time held, in one run of each, but {count}. {RERUN_ADVICE}"),
        ),
        (false, ..) if is_profile_relevant => (
            Verdict::Pass,
            "Neither the time nor a count rose by that much, in one run of each.".to_owned(),
        ),
        (false, ..) => {
            (Verdict::Pass, "The time did not rise by that much, in one run of each.".to_owned())
        }
    };
    let is_too_large = is_slower && workload.ratio > 1.0 + MAX_UNEXPLAINED_SLOWDOWN;
    if verdict == Verdict::Inconclusive && is_too_large {
        let limit = 100.0 * MAX_UNEXPLAINED_SLOWDOWN;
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
fn risen_share(workload: &Workload, profiled: ProfileGrowth) -> Option<String> {
    let growth = workload.new_ns - workload.base_ns;
    if profiled.preempted_ns > growth / 2.0 || (workload.per.is_none() && growth < MIN_SLOWDOWN_NS)
    {
        return None;
    }
    let parts = workload.changes.iter().filter(|change| {
        matches!(change.measure, Measure::OwnTime | Measure::Suspended | Measure::Waiting)
    });
    let beyond_the_rest = |change: &&Change| {
        change.new - change.base * workload.ratio >= MIN_SHARE_SHIFT * workload.new_ns
    };
    let part = parts.filter(beyond_the_rest).max_by(|a, b| a.size().total_cmp(&b.size()))?;
    let what = match part.measure {
        Measure::Waiting => "the waiting at",
        Measure::Suspended => "the suspended time of",
        _ => "the time in",
    };
    let [base, new] = [part.base, part.new].map(|nanos| time(nanos as u64));
    Some(format!("{what} {} grew faster than the run, from {base} to {new}", part.subject()))
}
