//! Makes one of two runs' rows for memory.

use std::cmp::Reverse;

use super::{Merge, absorb_rows};
use crate::{CacheLine, Data, DataCode, DataThread, Interval, Memory, SourceLine};

/// The mean of two intervals, each as weighty as its samples. It is no narrower than the true one.
pub(super) fn blend(
    own: (Option<Interval>, u64),
    other: (Option<Interval>, u64),
) -> Option<Interval> {
    let (Some(a), Some(b)) = (own.0, other.0) else { return own.0.or(other.0) };
    let weight = other.1 as f64 / (own.1 as f64 + other.1 as f64).max(1.0);
    Some(Interval {
        low: a.low + (b.low - a.low) * weight,
        high: a.high + (b.high - a.high) * weight,
    })
}

impl Merge for Memory {
    fn absorb(&mut self, Self { samples, interval, page_fault_ns, unavailable }: Self) {
        self.interval = blend((self.interval, self.samples), (interval, samples));
        absorb!(self: samples, page_fault_ns);
        self.unavailable = self.unavailable.take().or(unavailable);
    }
}

impl Merge for Vec<SourceLine> {
    fn absorb(&mut self, other: Self) {
        absorb_rows(self, other, |line| line.location.clone());
        self.sort_by_key(|line| Reverse(line.memory_ns));
    }
}

impl Merge for SourceLine {
    fn absorb(&mut self, other: Self) {
        let Self { location: _, running_ns, memory_ns, samples, memory_interval } = other;
        let both =
            blend((Some(self.memory_interval), self.samples), (Some(memory_interval), samples));
        self.memory_interval = both.unwrap_or(memory_interval);
        absorb!(self: running_ns, memory_ns, samples);
    }
}

impl Merge for Vec<Data> {
    fn absorb(&mut self, other: Self) {
        absorb_rows(self, other, |data| data.name.clone());
        self.sort_by_key(|data| Reverse(data.memory_ns));
    }
}

/// The run that stalled longer gives the pattern.
impl Merge for Data {
    fn absorb(&mut self, other: Self) {
        let Self {
            name: _,
            kind: _,
            file: _,
            line: _,
            memory_ns,
            samples,
            pattern,
            items,
            code,
            threads,
        } = other;
        if memory_ns > self.memory_ns {
            self.pattern = pattern;
        }
        self.items = self.items.max(items);
        absorb!(self: memory_ns, samples);
        absorb_rows(&mut self.code, code, |code| code.location.clone());
        self.code.sort_by_key(|code| Reverse(code.memory_ns));
        absorb_rows(&mut self.threads, threads, |user| user.thread.clone());
    }
}

impl Merge for DataCode {
    fn absorb(&mut self, Self { location: _, memory_ns }: Self) {
        absorb!(self: memory_ns);
    }
}

impl Merge for DataThread {
    fn absorb(&mut self, Self { thread: _, memory_ns, writes, ranges }: Self) {
        absorb!(self: memory_ns);
        self.writes |= writes;
        self.ranges.extend(ranges);
        self.ranges.sort_by_key(|range| range.first);
        self.ranges.dedup_by(|next, kept| {
            let overlaps = next.first <= kept.last;
            kept.last = if overlaps { kept.last.max(next.last) } else { kept.last };
            overlaps
        });
    }
}

/// Each process has addresses of its own.
impl Merge for Vec<CacheLine> {
    fn absorb(&mut self, other: Self) {
        self.extend(other);
        self.sort_by_key(|line| Reverse(line.memory_ns));
    }
}
