//! Fails a change that has made requests much slower, whatever it did to the length of the run.
//!
//! A service under a steady load runs for as long as that load does. Its 99th percentile moves by a third
//! from run to run, so the threshold for times does not apply to it.

use pdbg_report::figures::time;

use super::changes::{Change, Measure};
use super::comparison::Workload;
use super::paired::Verdict;

/// The least rise of the 99th percentile that fails, as a factor and in nanoseconds. A runtime's timers
/// are exact to a millisecond at each end.
const MIN_RATIO: f64 = 2.0;
const MIN_RISE_NS: f64 = 2e6;

/// A busy machine also lengthens the tail, so most of the rise has to be charged to code.
pub(super) fn judge(workload: &mut Workload) {
    let of = |measure| {
        workload.changes.iter().filter(move |it| it.measure == measure && !it.within_noise)
    };
    let reason = |p99: &Change| {
        let rise = p99.new - p99.base;
        let is_code = |it: &&Change| it.object == p99.object && !it.subject().starts_with('(');
        let cause = of(Measure::Tail).filter(is_code).find(|it| it.new - it.base > rise / 2.0);
        let is_median_too =
            of(Measure::Median).any(|it| it.object == p99.object && it.new - it.base > rise / 2.0);
        let why = cause.map(|cause| format!(", mostly for {}", cause.subject()));
        let why = why.or(is_median_too.then(|| ", and the median with it".to_owned()))?;
        let [base, new] = [p99.base, p99.new].map(|nanos| time(nanos as u64));
        (p99.new >= MIN_RATIO * p99.base && rise >= MIN_RISE_NS)
            .then(|| format!("The p99 of {} rose from {base} to {new}{why}.", p99.subject()))
    };
    let Some(reason) = of(Measure::P99).find_map(reason) else { return };
    let before = workload.reason.take().filter(|_| workload.verdict == Verdict::Slower);
    workload.reason = Some(before.map_or(reason.clone(), |before| format!("{before} {reason}")));
    (workload.verdict, workload.fails) = (Verdict::Slower, true);
}
