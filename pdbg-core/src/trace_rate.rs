//! Decides which calls of a node are timed, so that timing costs under about 1% of the run.
//!
//! A node starts *traced*: every call is timed and written down. One that proves hot is only
//! *counted*, and timed at random gaps. It is traced again when its calls become rare.

use crate::Nanos;
use crate::record::Thinning;

/// The debt that one traced call adds: a thread can afford one in this time. Most of the real cost
/// is the collector's.
const TRACE_COST: Nanos = Nanos::micros(100);
/// The debt at which short calls stop being traced. It can grow to twice this.
const MAX_DEBT: Nanos = Nanos::millis(50);
/// The calls over which a traced node's rate is measured.
const REVIEW_CALLS: u64 = 32;
/// A counted node is timed once in this much of its own time, or once in `MAX_GAP_CALLS` calls.
const SAMPLE_INTERVAL: Nanos = Nanos::micros(500);
const MIN_GAP_CALLS: u64 = 8;
const MAX_GAP_CALLS: u64 = 16_384;

/// A thread's budget for tracing, as leaky buckets: each traced event adds a debt, which time pays
/// off.
#[derive(Default)]
pub(crate) struct TraceBudget {
    /// When the debt for calls will be paid off.
    paid_at: Nanos,
    random: u64,
    thinning: Thinning,
}

impl TraceBudget {
    pub(crate) fn new(seed: u64) -> Self {
        Self { random: seed.wrapping_mul(0x9E37_79B9_7F4A_7C15) | 1, ..Self::default() }
    }

    /// Takes the process's thinning, which holds until the next call of this.
    pub(crate) fn thin(&mut self, thinning: Thinning) -> &mut Self {
        self.thinning = thinning;
        self
    }

    /// An interval between timings, as far as the process can afford them.
    fn thinned(&self, interval: Nanos) -> Nanos {
        interval.times(self.thinning.of_calls())
    }

    /// The thread has been off the CPU for `time`. That pays off little debt, or many threads that
    /// mostly wait would together trace far more than the cores can afford.
    pub(crate) fn was_off_cpu(&mut self, time: Nanos, now: Nanos) {
        let debt_before = self.paid_at - (now - time);
        self.paid_at = now + (debt_before - time.per(16)).min(MAX_DEBT.times(2));
    }

    fn spend(&mut self, now: Nanos) {
        self.paid_at = (self.paid_at.max(now) + TRACE_COST).min(now + MAX_DEBT.times(2));
    }

    /// The mean length under which a node must stop being traced, given the debt.
    fn min_traced_length(&self, now: Nanos) -> Nanos {
        match self.paid_at - now {
            debt if debt >= MAX_DEBT.times(2) => self.thinning.min_long_call(),
            debt if debt >= MAX_DEBT => TRACE_COST,
            _ => Nanos::ZERO,
        }
    }

    fn has_spare(&self, now: Nanos) -> bool {
        self.paid_at - now < MAX_DEBT.per(4)
    }

    /// True with a probability of one in `calls`, which is odd.
    pub(crate) fn one_in(&mut self, calls: u64) -> bool {
        self.gap(calls.div_ceil(2)) == 1
    }

    /// A random gap of `mean` calls on average. A fixed one could alias with the program's own
    /// pattern.
    fn gap(&mut self, mean: u64) -> u64 {
        self.random ^= self.random << 13;
        self.random ^= self.random >> 7;
        self.random ^= self.random << 17;
        1 + (((self.random >> 32) * (2 * mean - 1)) >> 32)
    }
}

/// Picks the calls of one node that are timed as a whole: all, until they come too fast.
#[derive(Clone, Copy)]
pub(crate) struct WholeCallRate {
    last_timed: u64,
    paid_at: Nanos,
    mean_gap: u64,
}

impl WholeCallRate {
    /// The debt that one timed call adds, and the debt from which calls are skipped.
    const COST: Nanos = Nanos::millis(1);
    const MAX_DEBT: Nanos = Nanos::millis(4_000);
    const MAX_MEAN_GAP: u64 = 4_096;

    pub(crate) fn new(calls: u64) -> Self {
        Self { last_timed: calls, paid_at: Nanos::ZERO, mean_gap: 1 }
    }

    /// Call number `call` is being timed. Returns how many calls it stands for, and the next to time.
    pub(crate) fn begin(&mut self, call: u64, now: Nanos, budget: &mut TraceBudget) -> (u16, u64) {
        let weight = call.saturating_sub(std::mem::replace(&mut self.last_timed, call));
        let is_behind = self.paid_at - now >= Self::MAX_DEBT;
        self.paid_at =
            (self.paid_at.max(now) + Self::COST).min(now + Self::MAX_DEBT + Self::COST.times(16));
        let mean = if is_behind { self.mean_gap * 9 / 8 + 1 } else { self.mean_gap * 7 / 8 };
        self.mean_gap = mean.clamp(1, Self::MAX_MEAN_GAP);
        (weight.try_into().unwrap_or(u16::MAX), call + budget.gap(self.mean_gap))
    }
}

/// Whether one node is traced or only counted, and the statistics that decide it. Calls are
/// numbered from one.
#[derive(Clone, Copy, Default)]
pub(crate) struct TraceRate {
    /// While counted: the next call to time.
    due: Option<u64>,
    last_timed: u64,
    timings: u32,
    mean: Nanos,
    reviewed_at: Nanos,
    reviewed_call: u64,
    /// How many reviews in a row have found the calls rare, and how many must before they are
    /// traced again. That doubles each time the node proves hot, so that a bursty node stays
    /// counted.
    rare_reviews: u8,
    rare_reviews_needed: u8,
}

impl TraceRate {
    /// The state of a node that has had `calls` calls, none of them by this thread.
    pub(crate) fn new(calls: u64, now: Nanos) -> Self {
        Self { last_timed: calls, reviewed_call: calls, reviewed_at: now, ..Self::default() }
    }

    pub(crate) fn is_traced(&self) -> bool {
        self.due.is_none()
    }

    /// The number of the next call to time.
    pub(crate) fn due(&self) -> u64 {
        self.due.unwrap_or(0)
    }

    pub(crate) fn mean(&self) -> Nanos {
        self.mean
    }

    /// Call number `call` is being timed. Returns how many calls it stands for.
    pub(crate) fn begin(&mut self, call: u64, now: Nanos, budget: &mut TraceBudget) -> u32 {
        let weight = call.saturating_sub(self.last_timed).max(1);
        self.last_timed = call;
        if self.is_traced() {
            budget.spend(now);
            // Recursion can go a long way down before any call ends.
            self.review(call, now, budget);
        } else {
            self.schedule_next(call, now, budget);
        }
        weight.try_into().unwrap_or(u32::MAX)
    }

    /// A timed call took this long.
    pub(crate) fn end(&mut self, took: Nanos) {
        self.timings = (self.timings + 1).min(64);
        // A preempted call is an outlier, so its effect on the mean is capped.
        let took = if self.is_traced() { took } else { took.min(self.mean.times(8) + Nanos(100)) };
        let timings = u64::from(self.timings);
        self.mean = (self.mean.times(timings - 1) + took).per(timings);
    }

    /// Switches between traced and counted if the rate, up to call number `call`, asks for it.
    pub(crate) fn review(&mut self, call: u64, now: Nanos, budget: &mut TraceBudget) {
        let calls = call.saturating_sub(self.reviewed_call);
        let elapsed = now - self.reviewed_at;
        if calls >= REVIEW_CALLS {
            // Recursive calls overlap, and a node may have sped up. Their rate is what costs.
            self.mean = self.mean.min(elapsed.per(calls));
        }
        // Before any has ended, only their rate is known.
        let length = if self.timings > 0 { self.mean } else { elapsed.per(calls.max(1)) };
        let is_long = length >= budget.thinning.min_long_call();
        if self.is_traced() {
            // Each of a thousand threads cannot take as long as one to find that out.
            let enough = (REVIEW_CALLS / budget.thinning.of_calls()).max(2);
            let hot =
                calls >= enough && elapsed < budget.thinned(TRACE_COST).times(calls) && !is_long;
            if hot || (self.timings > 0 && self.mean < budget.min_traced_length(now)) {
                self.last_timed = call;
                (self.rare_reviews, self.rare_reviews_needed) =
                    (0, (self.rare_reviews_needed * 2).clamp(1, 32));
                self.schedule_next(call, now, budget);
            } else if calls < REVIEW_CALLS {
                return;
            }
        } else {
            // Twice the threshold, so that a node near it does not change back and forth.
            let rare = is_long || elapsed >= budget.thinned(TRACE_COST).times(2 * calls);
            self.rare_reviews = if rare { self.rare_reviews.saturating_add(1) } else { 0 };
            if self.rare_reviews >= self.rare_reviews_needed && (budget.has_spare(now) || is_long) {
                self.due = None;
                self.last_timed = call;
            }
        }
        (self.reviewed_at, self.reviewed_call) = (now, call);
    }

    fn schedule_next(&mut self, call: u64, now: Nanos, budget: &mut TraceBudget) {
        let gap = budget.thinned(SAMPLE_INTERVAL).0 / self.mean.0.max(1);
        let mut mean = gap.clamp(MIN_GAP_CALLS, MAX_GAP_CALLS * budget.thinning.of_calls());
        // Early gaps are shorter, so that a node with a few thousand calls has a fair sample too.
        let early = call.saturating_mul(budget.thinning.of_calls()) / 16;
        if early < mean && budget.min_traced_length(now) == Nanos::ZERO {
            mean = early.max(MIN_GAP_CALLS);
            budget.spend(now);
        }
        self.due = Some(call + budget.gap(mean));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A thread that calls nodes as the recorder would, on an invented clock.
    struct Thread {
        now: Nanos,
        budget: TraceBudget,
        nodes: Vec<(u64, TraceRate)>,
    }

    impl Thread {
        fn new(nodes: usize) -> Self {
            let nodes = vec![(0, TraceRate::new(0, Nanos::ZERO)); nodes];
            Self { now: Nanos::ZERO, budget: TraceBudget::new(1), nodes }
        }

        /// Returns the call's weight, or zero if it was not timed.
        fn call(&mut self, node: usize, took: Nanos) -> u64 {
            let (calls, trace_rate) = &mut self.nodes[node];
            *calls += 1;
            let mut weight = 0;
            if *calls >= trace_rate.due() {
                weight = trace_rate.begin(*calls, self.now, &mut self.budget).into();
                trace_rate.end(took);
            }
            self.now += took;
            weight
        }
    }

    #[test]
    fn a_hot_node_is_sampled_and_the_weights_add_up() {
        let mut thread = Thread::new(1);
        let weights: Vec<u64> = (0..1_000_000).map(|_| thread.call(0, Nanos(20))).collect();
        assert!(weights.iter().filter(|&&weight| weight > 0).count() < 500);
        assert!(1_000_000 - weights.iter().sum::<u64>() < 2 * MAX_GAP_CALLS);
    }

    #[test]
    fn long_calls_and_rare_short_ones_are_all_timed() {
        let mut thread = Thread::new(2);
        for _ in 0..10_000 {
            assert_eq!(thread.call(0, Nanos::micros(250)), 1);
            assert_eq!(thread.call(1, Nanos(5)), 1);
        }
    }

    #[test]
    fn many_nodes_that_are_each_rare_stay_within_the_budget() {
        let mut thread = Thread::new(5_000);
        let timed = (0..5_000_000).filter(|call| thread.call(call % 5_000, Nanos(50)) > 0).count();
        assert!(timed < 50_000, "{timed} calls were timed");
        assert!(thread.nodes.iter().all(|(_, trace_rate)| !trace_rate.is_traced()));
    }

    #[test]
    fn a_thread_that_mostly_waits_traces_in_proportion_to_what_it_runs() {
        let mut thread = Thread::new(1);
        let mut timed = 0;
        for _ in 0..10_000 {
            timed += (0..20).filter(|_| thread.call(0, Nanos(500)) > 0).count();
            thread.now += Nanos::millis(1);
            thread.budget.was_off_cpu(Nanos::millis(1), thread.now);
            let (calls, trace_rate) = &mut thread.nodes[0];
            trace_rate.review(*calls, thread.now, &mut thread.budget);
        }
        assert!(timed < 50_000, "{timed} of 200,000 calls were timed");
    }

    #[test]
    fn a_node_that_comes_in_bursts_stays_counted() {
        let mut thread = Thread::new(1);
        let mut timed = 0;
        for round in 0..10_000 {
            timed += (0..if round % 4 == 0 { 200 } else { 1 })
                .filter(|_| thread.call(0, Nanos(500)) > 0)
                .count();
            thread.now += Nanos::micros(200);
            let (calls, trace_rate) = &mut thread.nodes[0];
            trace_rate.review(*calls, thread.now, &mut thread.budget);
        }
        assert!(timed < 2_000, "{timed} calls were timed");
    }

    #[test]
    fn a_node_that_slows_is_traced_again() {
        let mut thread = Thread::new(1);
        for _ in 0..100_000 {
            thread.call(0, Nanos(20));
        }
        let mut traced = Vec::new();
        for _ in 0..2 {
            thread.call(0, Nanos::millis(10));
            let (calls, trace_rate) = &mut thread.nodes[0];
            trace_rate.review(*calls, thread.now, &mut thread.budget);
            traced.push(trace_rate.is_traced());
        }
        assert_eq!(traced, [false, true]);
    }
}
