//! Histograms of each probe's call lengths and each lock's hold lengths.

use hdrhistogram::Histogram;
use pdbg_core::Nanos;
use pdbg_report::{LatencyBucket, LatencyHistogram, Percentiles};

use crate::catalog::{CallNode, NodeTarget};
use crate::collections::map::Map;
use crate::thresholds::*;

#[derive(Clone, Default)]
pub struct DurationHistograms(Map<NodeTarget, DurationHistogram>);

#[derive(Clone)]
pub struct DurationHistogram {
    histogram: Histogram<u64>,
    longest: Nanos,
    timed: u64,
    timed_sum: Nanos,
    /// The number and the estimated time of the untimed calls that the timed ones stand for.
    represented: u64,
    represented_sum: Nanos,
}

impl DurationHistograms {
    /// Adds a length that stands for `weight` calls or holds.
    pub fn record(&mut self, node: CallNode, took: Nanos, weight: u32) {
        if node.recursive || node.closure.is_some() {
            return;
        }
        let digits = if self.0.len() < MAX_PRECISE_HISTOGRAMS { 2 } else { 1 };
        let lengths = self.0.get_or_insert_with(node.target, || DurationHistogram::new(digits));
        lengths.record(took, weight);
    }

    /// A hold that need not be in the sample `took` at least so long, and may be the longest.
    pub fn note_untimed(&mut self, node: CallNode, took: Nanos) {
        if let Some(lengths) = self.0.get_mut(&node.target) {
            lengths.longest = lengths.longest.max(took);
        }
    }

    /// The lengths of all of `targets` together.
    pub fn of(&self, targets: &[NodeTarget]) -> Option<DurationHistogram> {
        let mut all = targets.iter().filter_map(|target| self.0.get(target));
        let mut sum = all.next()?.clone();
        for more in all {
            let _ = sum.histogram.add(&more.histogram);
            sum.longest = sum.longest.max(more.longest);
            sum.timed += more.timed;
            sum.timed_sum += more.timed_sum;
            sum.represented += more.represented;
            sum.represented_sum += more.represented_sum;
        }
        Some(sum)
    }
}

impl DurationHistogram {
    fn new(digits: u8) -> Self {
        Self {
            histogram: Histogram::new(digits).expect("one or two digits are allowed"),
            longest: Nanos::ZERO,
            timed: 0,
            timed_sum: Nanos::ZERO,
            represented: 0,
            represented_sum: Nanos::ZERO,
        }
    }

    fn record(&mut self, took: Nanos, weight: u32) {
        // The histogram grows to fit, so only a length of centuries can fail.
        let _ = self.histogram.record_n(took.0, weight.into());
        self.longest = self.longest.max(took);
        self.timed += 1;
        self.timed_sum += took;
        let is_usual = |mean| took.as_f64() < OUTLIER_RATIO * mean;
        if took < LONG_CALL || self.represented_mean().is_some_and(is_usual) {
            let others = u64::from(weight).saturating_sub(1);
            self.represented += others;
            self.represented_sum += took.times(others);
        }
    }

    /// The percentiles, where `ended` of the calls or holds could have been timed.
    pub fn percentiles(&self, ended: u64) -> Percentiles {
        let at = |quantile| {
            let bucket = self.histogram.value_at_quantile(quantile);
            self.histogram.median_equivalent(bucket).min(self.longest.0)
        };
        let (timed, max_ns) = (self.timed, self.longest.0);
        Percentiles {
            p50_ns: at(0.5),
            p90_ns: at(0.9),
            p99_ns: at(0.99),
            max_ns,
            timed,
            sampled: timed < ended,
        }
    }

    /// The lengths in the buckets that exports have.
    pub fn in_buckets(&self) -> LatencyHistogram {
        let bucket =
            |max_ns| LatencyBucket { max_ns, count: self.histogram.count_between(0, max_ns) };
        let count = self.histogram.len();
        LatencyHistogram {
            count,
            sum_ns: Nanos::from_f64(self.histogram.mean() * count as f64).0,
            buckets: LATENCY_BUCKETS_MICROS.map(|micros| bucket(Nanos::micros(micros).0)).to_vec(),
        }
    }

    fn represented_mean(&self) -> Option<f64> {
        (self.represented > 0).then(|| self.represented_sum.as_f64() / self.represented as f64)
    }

    /// The estimated sum of `count` lengths, of which the histogram has a sample.
    pub fn sum(&self, count: u64) -> Nanos {
        let median = || self.histogram.value_at_quantile(0.5) as f64;
        let mean = self.represented_mean().unwrap_or_else(median);
        self.timed_sum + Nanos::from_f64(mean * count.saturating_sub(self.timed) as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The estimated sum in milliseconds, where each of `lengths`, in microseconds, is one of ten.
    fn sum(lengths: &[u64]) -> f64 {
        let mut histogram = DurationHistogram::new(2);
        lengths.iter().for_each(|micros| histogram.record(Nanos::micros(*micros), 10));
        histogram.sum(10 * lengths.len() as u64).as_f64() / 1e6
    }

    #[test]
    fn a_long_timing_stands_for_others_unless_it_is_an_outlier() {
        assert_eq!(sum(&[60, 90, 120, 130]), 4.0);
        assert_eq!(sum(&[10, 10, 10, 5_000]), 5.39);
    }
}
