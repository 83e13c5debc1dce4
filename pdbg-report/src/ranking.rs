//! What the analysis and `cargo pdbg` must agree on: the smallest gain that makes a finding, the
//! range of a gain, the verdict, and the order of conflicts.

use std::cmp::Reverse;

use crate::{Conflict, Report, Verdict};

/// The smallest gain that makes a finding, as a share of the wall time.
pub const MIN_GAIN_SHARE: f64 = 0.05;
/// The smallest gain in a run of any length. One scheduler tick can account for less.
const MIN_GAIN_NS: f64 = 5e6;

/// The smallest gain that makes a finding, in a run that took `wall_ns`.
pub fn min_gain_ns(wall_ns: f64) -> f64 {
    (MIN_GAIN_SHARE * wall_ns).max(MIN_GAIN_NS)
}

/// The share of the cores' time from which a loss is not healthy.
const MIN_UNHEALTHY_SHARE: f64 = 0.1;
/// The same of only the cores that the program had threads for, however many more there are. Without
/// that loss it would be a quarter faster.
const MIN_UNHEALTHY_USABLE_SHARE: f64 = 0.2;
/// A smaller loss may be a few samples that fell badly.
const MIN_UNHEALTHY_NS: f64 = 20e6;

/// What the findings and the account of `report` come to, if it has an account.
pub fn verdict(report: &Report) -> Option<Verdict> {
    let whole = report.wall_ns as f64 * f64::from(report.cores);
    let least = (MIN_UNHEALTHY_SHARE * whole)
        .min(MIN_UNHEALTHY_USABLE_SHARE * report.usable_ns() as f64)
        .max(MIN_UNHEALTHY_NS);
    (!report.capacity.is_empty()).then(|| match report.findings.is_empty() {
        false => Verdict::Findings,
        true if report.lost_capacity_ns() as f64 >= least => Verdict::Unexplained,
        true => Verdict::Healthy,
    })
}

/// The error of a replay, as a factor either way.
const REPLAY_ERROR_RATIO: f64 = 1.1;
/// The most that the ends of a range are apart.
const MAX_RANGE_RATIO: f64 = 3.0;

/// The range around a `speedup` that a replay of the run gives.
pub fn replayed_range(speedup: f64) -> [f64; 2] {
    [(speedup / REPLAY_ERROR_RATIO).max(1.0), speedup * REPLAY_ERROR_RATIO]
}

/// The range around a `speedup` that is the time of some overhead taken out. A remedy may leave half
/// of that, and the code that ran between may have been slowed as much again, through its caches.
pub fn estimated_range(speedup: f64) -> [f64; 2] {
    let low = speedup.sqrt().max(speedup / MAX_RANGE_RATIO.sqrt());
    // Rounding must not take the ends further apart than they may be.
    [low, (speedup * speedup.max(REPLAY_ERROR_RATIO)).min((MAX_RANGE_RATIO * low).next_down())]
}

/// The key by which a report's conflicts are sorted.
pub fn conflict_order(conflict: &Conflict) -> impl Ord + use<> {
    let size = Reverse((conflict.aborts, conflict.lost_ns));
    (conflict.key.is_none(), !conflict.is_explained(), size, conflict.key)
}
