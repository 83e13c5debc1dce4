//! Decides which of a node's allocations are noted, so that their bytes have a name.
//!
//! All are, unless they come very fast and keep reusing the same memory. Such objects are temporaries,
//! which stay in the cache, so no stall needs their name.

use crate::Nanos;
use crate::memory::Counter;

/// Allocations are judged in periods of this many.
const PERIOD: u64 = 4_096;
/// In a period this short, noting them takes over 1% of the time.
const MAX_FAST_PERIOD: Nanos = Nanos::millis(2);
/// The periods that are skipped after one of temporaries.
const SKIPPED_PERIODS: u64 = 31;

const HAS_REUSED: u64 = 1;
const HAS_GROWN: u64 = 2;

pub(crate) struct AllocationRate {
    /// The number of the next allocation to note. They are numbered from one.
    resumes_at: Counter,
    /// The time and the address of the period's first allocation, and what has been seen since.
    began: Counter,
    first: Counter,
    seen: Counter,
}

impl AllocationRate {
    pub(crate) const fn new() -> Self {
        let [resumes_at, began, first, seen] = [const { Counter::new() }; 4];
        Self { resumes_at, began, first, seen }
    }

    #[inline(always)]
    pub(crate) fn is_noted(&self, number: u64) -> bool {
        number >= self.resumes_at.get()
    }

    /// The allocation with this `number` has been noted. It `is_new` if none ever was near it.
    #[inline]
    pub(crate) fn noted(&self, number: u64, address: u64, is_new: bool, now: impl Fn() -> Nanos) {
        if number % PERIOD == 1 {
            self.began.set(now().0);
            self.first.set(address);
            return self.seen.set(0);
        } else if is_new {
            self.seen.set(self.seen.get() | HAS_GROWN);
        } else if address == self.first.get() {
            self.seen.set(self.seen.get() | HAS_REUSED);
        }
        if number.is_multiple_of(PERIOD)
            && self.seen.get() == HAS_REUSED
            && now() - self.began.time() < MAX_FAST_PERIOD
        {
            self.resumes_at.set(number + 1 + SKIPPED_PERIODS * PERIOD);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share that is noted of allocations which come at this `interval`, and to these addresses.
    fn noted(interval: Nanos, address: impl Fn(u64) -> u64) -> f64 {
        let (rate, count, mut highest, mut noted) = (AllocationRate::new(), 64 * PERIOD, 0, 0);
        for number in (1..=count).filter(|&number| rate.is_noted(number)) {
            let is_new = address(number) > highest;
            (highest, noted) = (highest.max(address(number)), noted + 1);
            rate.noted(number, address(number), is_new, || interval.times(number));
        }
        f64::from(noted) / count as f64
    }

    #[test]
    fn only_fast_temporaries_are_thinned() {
        assert!(noted(Nanos(20), |number| number % 7) < 0.05);
        assert_eq!(noted(Nanos::micros(5), |number| number % 7), 1.0);
        let mostly_temporaries = |number| if number % 100 == 0 { number } else { 0 };
        assert_eq!(noted(Nanos(20), mostly_temporaries), 1.0);
        assert_eq!(noted(Nanos(20), |number| number % (4 * PERIOD)), 1.0);
    }
}
