//! Fails a change that has made requests much slower, whatever it did to the length of the run.
//!
//! A service under a steady load runs for as long as that load does. Its 99th percentile moves by a third
//! from run to run, so the threshold for times does not apply to it.

use pdbg_report::figures::time;
use pdbg_report::no_probe::{OTHER, PREEMPTED, UNEXPLAINED, WAKE_UP};

use super::changes::{Change, Measure};
use super::comparison::Workload;
use super::paired::Verdict;

/// The least rise of the 99th percentile that fails, as a factor and in nanoseconds. A runtime's timers
/// are exact to a millisecond at each end.
const MIN_RATIO: f64 = 2.0;
const MIN_RISE_NS: f64 = 2e6;

/// The change of a 99th percentile that fails, and why it does.
pub fn failing_p99(changes: &[Change]) -> Option<(&Change, String)> {
    let mut p99s = changes.iter().filter(|it| it.measure == Measure::P99 && !it.within_noise);
    p99s.find_map(|p99| Some((p99, reason(p99, changes)?)))
}

pub(super) fn judge(workload: &mut Workload) {
    let Some((_, reason)) = failing_p99(&workload.changes) else { return };
    let before = workload.reason.take().filter(|_| workload.verdict == Verdict::Slower);
    workload.reason = Some(before.map_or(reason.clone(), |before| format!("{before} {reason}")));
    (workload.verdict, workload.fails) = (Verdict::Slower, true);
}

fn rise(change: &Change) -> f64 {
    change.new - change.base
}

/// Why a change of `p99` fails, if it does. A busy machine also lengthens requests, so most of the rise has
/// to be charged to code. Requests that were not traced have only their median to bear it out.
fn reason(p99: &Change, changes: &[Change]) -> Option<String> {
    if p99.new < MIN_RATIO * p99.base || rise(p99) < MIN_RISE_NS {
        return None;
    }
    let of = |measure| {
        let is_of_request = |it: &&Change| it.object == p99.object && !it.within_noise;
        changes.iter().filter(is_of_request).filter(move |it| it.measure == measure)
    };
    let is_code =
        |it: &&Change| ![OTHER, PREEMPTED, UNEXPLAINED, WAKE_UP].contains(&&*it.subject());
    let (code, rest): (Vec<_>, Vec<_>) = of(Measure::Tail).partition(is_code);
    let [in_code, in_rest] =
        [&code, &rest].map(|terms| terms.iter().copied().map(rise).sum::<f64>());
    let (half, in_median) = (rise(p99) / 2.0, of(Measure::Median).map(rise).sum::<f64>());
    let why = match code.iter().max_by(|a, b| rise(a).total_cmp(&rise(b))) {
        Some(top) if in_code > half => {
            let how = if rise(top) > half { "mostly" } else { "above all" };
            format!("{how} for {}", top.subject())
        }
        _ if in_median - in_rest > half => "and the median with it".to_owned(),
        _ => return None,
    };
    let [base, new] = [p99.base, p99.new].map(|nanos| time(nanos as u64));
    Some(format!("The p99 of {} rose from {base} to {new}, {why}.", p99.subject()))
}
