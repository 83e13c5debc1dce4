//! Merges two runs' rows for requests, and for the waits of tasks.

use std::cmp::Reverse;

use pdbg_report::{LatencyBucket, LatencyHistogram, LatencyTerm, Request, TaskWait};

use super::{Merge, absorb_rows};

impl Merge for TaskWait {
    fn absorb(&mut self, other: Self) {
        absorb!(self, other: waits, wait_ns, causes; object, waiter, file, line);
    }
}

impl Merge for LatencyTerm {
    fn absorb(&mut self, other: Self) {
        absorb!(self, other: ns; probe, how, file, line);
    }
}

impl Merge for LatencyBucket {
    fn absorb(&mut self, other: Self) {
        absorb!(self, other: count; max_ns);
    }
}

impl Merge for LatencyHistogram {
    fn absorb(&mut self, other: Self) {
        absorb!(self, other: count, sum_ns; buckets);
        absorb_rows(&mut self.buckets, other.buckets, |bucket| bucket.max_ns);
    }
}

/// The 99th percentile is the larger of the two, so the tail is that run's too.
impl Merge for Request {
    fn absorb(&mut self, mut other: Self) {
        let p99 = |it: &Self| it.percentiles.map(|of| of.p99_ns);
        if p99(&other) > p99(self) {
            std::mem::swap(self, &mut other);
        }
        let all = (self.traced as f64 + other.traced as f64).max(1.0);
        for request in [&mut *self, &mut other] {
            let share = request.traced as f64 / all;
            request.typical.iter_mut().for_each(|term| term.ns = (term.ns as f64 * share) as u64);
        }
        absorb!(self, other: count, percentiles, histogram, traced; name, typical, tail, slowest);
        absorb_rows(&mut self.typical, other.typical, |term| term.probe.clone());
        self.typical.sort_by_key(|term| Reverse(term.ns));
        let kept = self.slowest.len().max(other.slowest.len());
        self.slowest.append(&mut other.slowest);
        self.slowest.sort_by_key(|slow| Reverse(slow.ns));
        self.slowest.truncate(kept);
    }
}
