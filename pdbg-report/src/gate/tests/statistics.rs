//! The gate's rates of error, by simulation.

use fastrand::Rng;

use crate::gate::{LEAST_PAIRS, Order, Pairs, Verdict};

const THRESHOLD: f64 = 0.05;
/// As many as a one-second program gets in the usual time limit.
const MOST_PAIRS: usize = 90;
const TRIALS: usize = 500;

/// What a machine does to the logarithm of a run's time.
#[derive(Clone, Copy, Debug, Default)]
struct Machine {
    /// The standard deviation from run to run.
    jitter: f64,
    /// The share of runs that something slows by up to a factor of two.
    disturbed: f64,
    /// The standard deviation of each step in a random walk.
    drift: f64,
    /// The cost of going first in a pair.
    first: f64,
}

const STEADY: Machine = Machine { jitter: 0.015, disturbed: 0.03, drift: 0.005, first: 0.0 };
const NOISY: Machine = Machine { jitter: 0.03, disturbed: 0.05, drift: 0.01, first: 0.01 };
const BIASED: Machine = Machine { jitter: 0.01, disturbed: 0.0, drift: 0.0, first: 0.05 };

fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}

/// The verdict on `workloads` that are all slower by `change`, and the pairs that it took.
fn decide(machine: Machine, change: f64, workloads: usize, rng: &mut Rng) -> (Verdict, usize) {
    let (mut all, mut order) = (vec![Pairs::default(); workloads], Order::new(Some(rng.u64(..))));
    let mut level = 0.0;
    for count in 1..=MOST_PAIRS {
        let base_first = order.base_first();
        for pairs in &mut all {
            let [first, second] = [machine.first, 0.0].map(|cost| {
                level += machine.drift * normal(rng);
                let disturbance =
                    if rng.f64() < machine.disturbed { rng.f64().ln_1p() } else { 0.0 };
                (level + cost + disturbance + machine.jitter * normal(rng)).exp()
            });
            let (base, new) = if base_first { (first, second) } else { (second, first) };
            pairs.push(base, new * (1.0 + change));
        }
        match all.iter().map(|pairs| pairs.verdict(THRESHOLD, workloads)).max() {
            Some(Verdict::Inconclusive) => {}
            verdict => return (verdict.unwrap(), count),
        }
    }
    (Verdict::Inconclusive, MOST_PAIRS)
}

/// The share of trials that ended in `verdict`, and the median number of pairs.
fn rate(verdict: Verdict, machine: Machine, change: f64, workloads: usize) -> (f64, usize) {
    let (mut rng, trials) = (Rng::with_seed(7), TRIALS / workloads.isqrt());
    let mut ends: Vec<_> =
        (0..trials).map(|_| decide(machine, change, workloads, &mut rng)).collect();
    ends.sort_by_key(|&(_, pairs)| pairs);
    let found = (
        ends.iter().filter(|end| end.0 == verdict).count() as f64 / trials as f64,
        ends[trials / 2].1,
    );
    println!("{verdict:?} at {change} of {workloads} on {machine:?}: {found:?}");
    found
}

#[test]
fn identical_builds_pass_99_times_in_100() {
    for machine in [STEADY, NOISY, BIASED] {
        assert!(rate(Verdict::Pass, machine, 0.0, 1).0 >= 0.99);
    }
}

#[test]
fn a_build_that_is_a_tenth_slower_fails_95_times_in_100() {
    for machine in [STEADY, NOISY, BIASED] {
        assert!(rate(Verdict::Slower, machine, 0.10, 1).0 >= 0.95);
    }
}

#[test]
fn a_steady_machine_typically_decides_at_the_first_looks() {
    for (verdict, change) in [(Verdict::Pass, 0.0), (Verdict::Slower, 0.10)] {
        assert!(rate(verdict, STEADY, change, 1).1 <= 10);
    }
}

#[test]
fn noise_that_dwarfs_the_threshold_brings_no_more_wrong_verdicts() {
    let wild = Machine { jitter: 0.5, disturbed: 0.3, ..NOISY };
    assert!(rate(Verdict::Slower, wild, 0.0, 1).0 <= 0.01);
    assert!(rate(Verdict::Pass, wild, 0.10, 1).0 <= 0.01);
}

#[test]
fn looking_after_every_pair_keeps_the_risk_at_the_threshold_under_1_in_10() {
    let machine = Machine { jitter: 0.01, ..Machine::default() };
    for wrong in [Verdict::Pass, Verdict::Slower] {
        assert!(rate(wrong, machine, THRESHOLD, 1).0 <= 0.10);
    }
}

#[test]
fn many_benchmarks_share_that_risk() {
    // Each on its own terms, nine would fail half the time. The margin is for the few trials.
    assert!(
        rate(Verdict::Slower, Machine { jitter: 0.01, ..Machine::default() }, THRESHOLD, 9).0
            <= 0.17
    );
}

#[test]
fn times_without_noise_decide_at_the_first_look_and_no_sooner() {
    for (new, verdict) in [(0.5, Verdict::Pass), (1.0, Verdict::Pass), (1.06, Verdict::Slower)] {
        let mut pairs = Pairs::default();
        for _ in 0..LEAST_PAIRS {
            assert_eq!(pairs.verdict(THRESHOLD, 1), Verdict::Inconclusive);
            pairs.push(1.0, new);
        }
        assert_eq!(pairs.verdict(THRESHOLD, 1), verdict);
    }
}

#[test]
fn each_side_goes_first_once_in_every_two_pairs() {
    let mut order = Order::new(Some(1));
    let blocks: Vec<_> = (0..20).map(|_| [order.base_first(), order.base_first()]).collect();
    assert!(blocks.iter().all(|[one, other]| one != other));
    assert!(blocks.contains(&[true, false]) && blocks.contains(&[false, true]));
}
