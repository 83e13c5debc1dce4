//! Decides which calls of a node are timed, so that timing costs under about 1% of the run.
//!
//! A node starts *traced*: every call is timed and written down. One that proves hot is only
//! *counted*, and timed at random gaps. It is traced again when its calls become rare.

use crate::Nanos;

/// A thread can afford one traced call in this time. Most of its cost is the collector's.
const AFFORDABLE: Nanos = Nanos::micros(100);
/// A call this long pays for its own tracing, however many others are traced around it.
const ALWAYS_AFFORDABLE: Nanos = Nanos::micros(200);
/// A thread can afford to have one brief wait explained in this time, at first and later. The more
/// have been, the less another adds.
const AFFORDABLE_SIGNAL: [Nanos; 2] = [Nanos::millis(2), Nanos::millis(6)];
const FIRST_SIGNALS: u32 = 200;
/// How far ahead of that budget it may run.
const SIGNAL_BURST: Nanos = Nanos::millis(200);
/// How far ahead of its budget a thread may run in a burst.
const BURST: Nanos = Nanos::millis(50);
/// A traced node's rate is judged over this many calls.
const REVIEW_CALLS: u64 = 32;
/// A counted node is timed once in this much of its own time, or once in `LONGEST_GAP` calls.
const SAMPLE_EVERY: Nanos = Nanos::micros(500);
const SHORTEST_GAP: u64 = 8;
const LONGEST_GAP: u64 = 16_384;

/// How much tracing a thread can still afford.
pub(crate) struct Budget {
    /// When the tracing done so far will have been earned.
    paid_at: Nanos,
    random: u64,
    signals_paid_at: Nanos,
    signals_paused: bool,
    signals: u32,
}

impl Budget {
    pub(crate) fn new(seed: u64) -> Self {
        let random = seed.wrapping_mul(0x9E37_79B9_7F4A_7C15) | 1;
        Self {
            paid_at: Nanos::ZERO,
            random,
            signals_paid_at: Nanos::ZERO,
            signals_paused: false,
            signals: 0,
        }
    }

    /// Whether to trace a signal that ends a brief wait. They are traced in long runs, since a wait
    /// is explained by what happened after the one before it.
    pub(crate) fn affords_signal(&mut self, now: Nanos) -> bool {
        let debt = self.signals_paid_at - now;
        self.signals_paused = debt > if self.signals_paused { Nanos::ZERO } else { SIGNAL_BURST };
        if !self.signals_paused {
            self.signals = self.signals.saturating_add(1);
            let price = AFFORDABLE_SIGNAL[usize::from(self.signals > FIRST_SIGNALS)];
            self.signals_paid_at = now + debt + price;
        }
        !self.signals_paused
    }

    /// The thread was off the CPU for this long of late. That earns little, or many threads that
    /// mostly wait would together trace far more than the cores can afford.
    pub(crate) fn was_off_cpu(&mut self, time: Nanos, now: Nanos) {
        let debt_before = self.paid_at - (now - time);
        self.paid_at = now + (debt_before - time.per(16)).min(BURST.times(2));
    }

    fn spend(&mut self, now: Nanos) {
        self.paid_at = (self.paid_at.max(now) + AFFORDABLE).min(now + BURST.times(2));
    }

    /// Calls shorter than this must stop being traced. The shortest go first.
    fn too_short(&self, now: Nanos) -> Nanos {
        match self.paid_at - now {
            debt if debt >= BURST.times(2) => ALWAYS_AFFORDABLE,
            debt if debt >= BURST => AFFORDABLE,
            _ => Nanos::ZERO,
        }
    }

    fn has_spare(&self, now: Nanos) -> bool {
        self.paid_at - now < BURST.per(4)
    }

    /// True once in so many `calls`, at random. Their number is odd.
    pub(crate) fn one_in(&mut self, calls: u64) -> bool {
        self.gap(calls.div_ceil(2)) == 1
    }

    /// A gap of `mean` calls on average. A fixed one could fall in step with the program.
    fn gap(&mut self, mean: u64) -> u64 {
        self.random ^= self.random << 13;
        self.random ^= self.random >> 7;
        self.random ^= self.random << 17;
        1 + (((self.random >> 32) * (2 * mean - 1)) >> 32)
    }
}

/// One node's level, and the evidence for it. Calls are known by their number, from one.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pace {
    /// While counted: the next call to time.
    due: Option<u64>,
    last_timed: u64,
    timings: u32,
    mean: Nanos,
    reviewed_at: Nanos,
    reviewed_call: u64,
    /// How many reviews in a row have found its calls rare, and how many it takes. That doubles
    /// each time it proves hot, so that a node which comes in bursts settles down.
    rare_reviews: u8,
    patience: u8,
}

impl Pace {
    /// The pace of a node that has had `calls` calls, none of them by this thread.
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
    pub(crate) fn begin(&mut self, call: u64, now: Nanos, budget: &mut Budget) -> u32 {
        let weight = call.saturating_sub(self.last_timed).max(1);
        self.last_timed = call;
        if self.is_traced() {
            budget.spend(now);
            // Recursion can go a long way down before any call ends.
            self.review(call, now, budget);
        } else {
            self.draw(call, now, budget);
        }
        weight.try_into().unwrap_or(u32::MAX)
    }

    /// A timed call took this long.
    pub(crate) fn end(&mut self, took: Nanos) {
        self.timings = (self.timings + 1).min(64);
        // One call that lost its core says little about the others.
        let took = if self.is_traced() { took } else { took.min(self.mean.times(8) + Nanos(100)) };
        let timings = u64::from(self.timings);
        self.mean = (self.mean.times(timings - 1) + took).per(timings);
    }

    /// Changes the level if the node's rate, up to its call number `call`, asks for it.
    pub(crate) fn review(&mut self, call: u64, now: Nanos, budget: &mut Budget) {
        let calls = call.saturating_sub(self.reviewed_call);
        let elapsed = now - self.reviewed_at;
        if calls >= REVIEW_CALLS {
            // Recursive calls overlap, and a node may have sped up. Their rate is what costs.
            self.mean = self.mean.min(elapsed.per(calls));
        }
        if self.is_traced() {
            let hot = calls >= REVIEW_CALLS && elapsed < AFFORDABLE.times(calls);
            if hot || (self.timings > 0 && self.mean < budget.too_short(now)) {
                self.last_timed = call;
                (self.rare_reviews, self.patience) = (0, (self.patience * 2).clamp(1, 32));
                self.draw(call, now, budget);
            } else if calls < REVIEW_CALLS {
                return;
            }
        } else {
            // Twice the threshold, so that a node near it does not change back and forth.
            let rare = elapsed >= AFFORDABLE.times(2 * calls);
            self.rare_reviews = if rare { self.rare_reviews.saturating_add(1) } else { 0 };
            if self.rare_reviews >= self.patience
                && (budget.has_spare(now) || self.mean >= ALWAYS_AFFORDABLE)
            {
                self.due = None;
                self.last_timed = call;
            }
        }
        (self.reviewed_at, self.reviewed_call) = (now, call);
    }

    fn draw(&mut self, call: u64, now: Nanos, budget: &mut Budget) {
        let mut mean = (SAMPLE_EVERY.0 / self.mean.0.max(1)).clamp(SHORTEST_GAP, LONGEST_GAP);
        // Early gaps are shorter, so that a node with a few thousand calls has a fair sample too.
        if call / 16 < mean && budget.too_short(now) == Nanos::ZERO {
            mean = (call / 16).max(SHORTEST_GAP);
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
        budget: Budget,
        nodes: Vec<(u64, Pace)>,
    }

    impl Thread {
        fn new(nodes: usize) -> Self {
            let nodes = vec![(0, Pace::new(0, Nanos::ZERO)); nodes];
            Self { now: Nanos::ZERO, budget: Budget::new(1), nodes }
        }

        /// Returns the call's weight, or zero if it was not timed.
        fn call(&mut self, node: usize, took: Nanos) -> u64 {
            let (calls, pace) = &mut self.nodes[node];
            *calls += 1;
            let mut weight = 0;
            if *calls >= pace.due() {
                weight = pace.begin(*calls, self.now, &mut self.budget).into();
                pace.end(took);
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
        assert!(1_000_000 - weights.iter().sum::<u64>() < 2 * LONGEST_GAP);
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
        assert!(thread.nodes.iter().all(|(_, pace)| !pace.is_traced()));
    }

    #[test]
    fn a_thread_that_mostly_waits_traces_in_proportion_to_what_it_runs() {
        let mut thread = Thread::new(1);
        let mut timed = 0;
        for _ in 0..10_000 {
            timed += (0..20).filter(|_| thread.call(0, Nanos(500)) > 0).count();
            thread.now += Nanos::millis(1);
            thread.budget.was_off_cpu(Nanos::millis(1), thread.now);
            let (calls, pace) = &mut thread.nodes[0];
            pace.review(*calls, thread.now, &mut thread.budget);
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
            let (calls, pace) = &mut thread.nodes[0];
            pace.review(*calls, thread.now, &mut thread.budget);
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
            let (calls, pace) = &mut thread.nodes[0];
            pace.review(*calls, thread.now, &mut thread.budget);
            traced.push(pace.is_traced());
        }
        assert_eq!(traced, [false, true]);
    }
}
