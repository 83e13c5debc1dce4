//! What the analysis and `cargo pdbg` must agree on: the smallest gain that makes a finding, the
//! range of a gain, the verdict, and the order of conflicts.

use std::cmp::Reverse;

use crate::{Conflict, FindingKind, Report, Verdict};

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
const MIN_UNHEALTHY_NS: u64 = 20_000_000;

/// Whether the account's loss is too large a share for a healthy run.
pub(crate) fn has_large_loss(report: &Report) -> bool {
    let least = (MIN_UNHEALTHY_SHARE * report.cores_ns() as f64)
        .min(MIN_UNHEALTHY_USABLE_SHARE * report.usable_ns() as f64);
    report.lost_capacity_ns() as f64 >= least.max(1.0)
}

/// Whether a process has left most of the work to its children, so that its own account says little.
pub fn is_run_by_children(report: &Report) -> bool {
    let least = (MIN_UNHEALTHY_SHARE * report.wall_ns as f64) as u64;
    report.children_ns > Some(report.time.running_ns().max(least).max(MIN_UNHEALTHY_NS))
}

/// A wait that has gone on for this long may never end.
pub const MIN_HANG_NS: u64 = 500_000_000;

/// What the findings and the account of `report` come to, if it has an account. A run that was not
/// recorded to its end is not known to be healthy.
pub fn verdict(report: &Report) -> Option<Verdict> {
    let has_lost = has_large_loss(report) && report.lost_capacity_ns() >= MIN_UNHEALTHY_NS;
    (!report.capacity.is_empty()).then(|| match report.findings.is_empty() {
        false => Verdict::Findings,
        true if has_lost || report.cut_short.is_some() || is_run_by_children(report) => {
            Verdict::Unexplained
        }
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
    limited_range(low, speedup * speedup.max(REPLAY_ERROR_RATIO))
}

/// The range around a `speedup` that may count only half of the time that would go. Where the ends are
/// too far apart, the low one gives way first.
pub fn understated_range(speedup: f64) -> [f64; 2] {
    let left = (2.0 / speedup - 1.0).max(0.0);
    let high = left.recip().max(speedup * REPLAY_ERROR_RATIO);
    // Where next to nothing is left, the error of sampling decides, and that goes either way.
    let least_moved =
        (speedup / REPLAY_ERROR_RATIO).min((speedup.recip() + MIN_GAIN_SHARE).recip());
    limited_range((high / MAX_RANGE_RATIO).min(least_moved).max(estimated_range(speedup)[0]), high)
}

/// The range around the `speedup` from spreading some work at no cost. Few ways to spread it are free.
pub fn ideal_range(speedup: f64) -> [f64; 2] {
    let [low, high] = replayed_range(speedup);
    limited_range(speedup.sqrt().min(low).max(high / MAX_RANGE_RATIO), high)
}

/// The range from `low` to `high`, or to as far as its ends may be apart.
pub fn limited_range(low: f64, high: f64) -> [f64; 2] {
    // Rounding must not take the ends further apart than they may be.
    [low, high.min((MAX_RANGE_RATIO * low).next_down())]
}

/// By how many times a remedy would shorten a run of `wall_ns`, or else the 99th percentile of its
/// requests. Findings are in the order of this.
pub fn merit(kind: FindingKind, lost_ns: f64, wall_ns: f64, p99_ns: Option<[u64; 2]>) -> f64 {
    if kind == FindingKind::Deadlock {
        return f64::INFINITY;
    }
    let latency = p99_ns.map_or(0.0, |[now, predicted]| now as f64 / predicted.max(1) as f64);
    let speedup = wall_ns / (wall_ns - lost_ns).max(1.0);
    // Data may simply be that large, and other processes decide how much of it the cache keeps. So
    // misses count by the least that they may gain.
    latency.max(if kind == FindingKind::MemoryBound {
        estimated_range(speedup)[0]
    } else {
        speedup
    })
}

/// The key by which a report's conflicts are sorted.
pub fn conflict_order(conflict: &Conflict) -> impl Ord + use<> {
    let size = Reverse((conflict.aborts, conflict.lost_ns));
    (conflict.key.is_none(), !conflict.is_explained(), size, conflict.key)
}

#[cfg(test)]
mod tests {
    use super::*;

    const RANGES: [fn(f64) -> [f64; 2]; 4] =
        [replayed_range, estimated_range, understated_range, ideal_range];

    #[test]
    fn a_range_holds_its_speedup_and_is_at_most_threefold() {
        for (speedup, range) in
            (1..1_000).flat_map(|step| RANGES.map(|it| (1.01f64.powi(step), it)))
        {
            let [low, high] = range(speedup);
            assert!(
                1.0 <= low && low <= speedup && speedup <= high && high <= 3.0 * low,
                "{speedup}"
            );
        }
    }

    #[test]
    fn each_basis_leans_its_own_way() {
        let tenths =
            |speedup| RANGES.map(|range| range(speedup).map(|end| (10.0 * end).round() as u32));
        assert_eq!(tenths(1.5), [[14, 17], [12, 23], [12, 30], [12, 17]]);
        assert_eq!(tenths(11.0), [[100, 121], [64, 191], [71, 213], [40, 121]]);
    }
}
