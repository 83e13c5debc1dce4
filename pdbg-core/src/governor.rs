//! Keeps the whole process's recording within one budget, by thinning it at the source.
//!
//! Each event adds its price to a debt, which time pays off. The further the debt grows, the less the
//! threads write down, until they spend what they earn. Counts, and the lengths of waits, are
//! counters and so are never thinned. No value here orders any other memory.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};

use crate::Nanos;
use crate::record::{Event, Thinning};

/// Events may take one part in this many of the cores' time.
const BUDGET_DIVISOR: u64 = 128;
/// One thread collects for all, so more cores than this earn nothing: it keeps three quarters free.
const MAX_EARNING_CORES: u64 = 32;
/// A program that keeps less than this much of a core busy mostly waits for the world, and is hardly
/// slower for any recording. So it earns as much as this many cores would, until it has run for so long
/// that a thinned record has examples enough.
const MAX_IDLE_LOAD: f64 = 0.5;
const IDLE_EARNING_CORES: u64 = 16;
const IDLE_EARNING_TIME: Nanos = Nanos::millis(5_000);
/// The debt that thins nothing, so that a burst or a short program is recorded whole.
const FREE_DEBT: Nanos = Nanos::millis(400);
/// The further debt that doubles the thinning. It takes as long to halve it again.
const DEBT_PER_DOUBLING: Nanos = Nanos::millis(100);
const MAX_DEBT: Nanos = Nanos(FREE_DEBT.0 + DEBT_PER_DOUBLING.0 * Thinning::MAX_DOUBLINGS as u64);

/// The debt that one traced wait for a brief signal adds, on one core: for each core's first
/// `FIRST_SIGNALS`, and for later ones, which tell less that is new.
const SIGNAL_PRICES: [Nanos; 2] = [Nanos::millis(2), Nanos::millis(6)];
const FIRST_SIGNALS: u64 = 200;
/// The debt at which a run of those ends. The next begins once that is paid off.
const MAX_SIGNAL_DEBT: Nanos = Nanos::millis(200);

/// Of the threads that one tick finds running, those that come to this many a second are all sampled.
/// That is 64 at the usual tick of 4 ms. Each doubling of the threads past that adds half as many.
const FULL_SAMPLES_PER_SECOND: u64 = 16_000;

/// The collector's longest rest. Among hundreds of threads that can run, it gets no more of a core than
/// each of them, and is later than this. What it has yet to read then counts as a debt.
const MAX_USUAL_DELAY: Nanos = Nanos::millis(200);

/// The budget of a process.
pub struct Governor {
    orders: Orders,
    debts: Debts,
}

/// What every slow path reads. It seldom changes, and has its cache line to itself.
#[repr(align(64))]
struct Orders {
    doublings: AtomicU8,
    /// When the next run of brief signals may begin.
    signals_resume_at: AtomicU64,
    cores: AtomicU64,
    /// How many analyses each event is fed to.
    analyses: AtomicU64,
}

/// What is written only as often as the budget allows, or by a sample.
#[repr(align(64))]
struct Debts {
    /// When each debt will be paid off.
    events_paid_at: AtomicU64,
    signals_paid_at: AtomicU64,
    signals: AtomicU64,
    /// The latest tick of the kernel's, and the threads that it has found running so far.
    tick_began: AtomicU64,
    found_at_tick: AtomicU64,
    reviewed_at: AtomicU64,
}

/// The CPU time that an event costs its thread and the collector, as profiles of both show it. Prices
/// are fixed, so that an unoptimised or a slow collector does not blind the report.
pub fn price_of<N>(event: &Event<N>) -> Nanos {
    Nanos(match event {
        // Tasks are traced in windows, which have a budget of their own.
        Event::Task(_) => 0,
        Event::Wait { .. } => 4_000,
        Event::Checkpoint { .. } | Event::Signal { .. } | Event::Release { .. } => 1_500,
        _ => 300,
    })
}

impl Default for Governor {
    fn default() -> Self {
        Self::new()
    }
}

impl Governor {
    /// That of a process on one core.
    pub const fn new() -> Self {
        Self {
            orders: Orders {
                doublings: AtomicU8::new(0),
                signals_resume_at: AtomicU64::new(0),
                cores: AtomicU64::new(1),
                analyses: AtomicU64::new(1),
            },
            debts: Debts {
                events_paid_at: AtomicU64::new(0),
                signals_paid_at: AtomicU64::new(0),
                signals: AtomicU64::new(0),
                tick_began: AtomicU64::new(0),
                found_at_tick: AtomicU64::new(0),
                reviewed_at: AtomicU64::new(0),
            },
        }
    }

    /// Sets the cores whose time earns the budget, given how many of them the program keeps `busy`
    /// at this `age`.
    pub fn set_cores(&self, cores: u32, busy: f64, age: Nanos) {
        let analyses = self.orders.analyses.load(Relaxed);
        let is_idle = busy < MAX_IDLE_LOAD && age < IDLE_EARNING_TIME;
        let least = if is_idle { IDLE_EARNING_CORES / analyses } else { 1 };
        let cores = u64::from(cores).clamp(least, MAX_EARNING_CORES / analyses);
        if cores != self.orders.cores.load(Relaxed) {
            self.orders.cores.store(cores, Relaxed);
        }
    }

    /// Each event is analysed so many times, and so fewer cores can earn before the collector is full.
    pub fn set_analyses(&self, count: u64) {
        let count = count.clamp(1, IDLE_EARNING_CORES);
        self.orders.analyses.store(count, Relaxed);
        self.orders.cores.fetch_min(MAX_EARNING_CORES / count, Relaxed);
    }

    /// How much threads are to leave out now.
    #[inline]
    pub fn thinning(&self) -> Thinning {
        Thinning { doublings: self.orders.doublings.load(Relaxed) }
    }

    /// Pays for work that has cost this much CPU time.
    #[inline(never)]
    pub fn spend(&self, cost: Nanos, now: Nanos) {
        let price = cost.times(BUDGET_DIVISOR).per(self.orders.cores.load(Relaxed));
        let add = |paid_at| (Nanos(paid_at).max(now) + price).min(now + MAX_DEBT).0;
        let debt = Nanos(add(self.debts.events_paid_at.update(Relaxed, Relaxed, add))) - now;
        let debt = debt + self.lateness(now);
        // Only a review thins less, so that what is traced comes in runs.
        if doublings_for(debt) > self.thinning().doublings {
            self.orders.doublings.store(doublings_for(debt), Relaxed);
        }
    }

    /// Whether to trace a signal that ends this many brief `waits`. They are traced in long runs,
    /// since a wait is explained by what happened after the one before it.
    #[inline]
    pub fn affords_signal(&self, waits: u32, now: Nanos) -> bool {
        let affords = now.0 >= self.orders.signals_resume_at.load(Relaxed);
        if affords {
            self.spend_on_signal(waits.into(), now);
        }
        affords
    }

    #[inline(never)]
    fn spend_on_signal(&self, waits: u64, now: Nanos) {
        let cores = self.orders.cores.load(Relaxed);
        let is_late = self.debts.signals.fetch_add(waits, Relaxed) >= FIRST_SIGNALS * cores;
        let price = SIGNAL_PRICES[usize::from(is_late)].times(waits).per(cores);
        let add = |paid_at: u64| paid_at.max(now.0) + price.0;
        let paid_at = add(self.debts.signals_paid_at.update(Relaxed, Relaxed, add));
        if Nanos(paid_at) - now > MAX_SIGNAL_DEBT {
            self.orders.signals_resume_at.store(paid_at, Relaxed);
        }
    }

    /// A `tick` of the kernel's has found a thread running `now`, which has since the last one `ran` for
    /// so long. Returns the time that its sample stands for, if it is to have one. `unsampled` is the
    /// thread's time since its last sample, if it has had one. Safe in a signal handler.
    pub fn sample_weight(
        &self,
        (now, tick): (Nanos, Nanos),
        ran: Nanos,
        unsampled: &mut Option<Nanos>,
    ) -> Option<Nanos> {
        let Debts { tick_began, found_at_tick, .. } = &self.debts;
        if now - Nanos(tick_began.load(Relaxed)) > tick.per(2) {
            tick_began.store(now.0, Relaxed);
            found_at_tick.store(0, Relaxed);
        }
        let place = found_at_tick.fetch_add(1, Relaxed);
        let full = (tick.times(FULL_SAMPLES_PER_SECOND).0 / Nanos::millis(1_000).0).max(1);
        let stride = (place / full).checked_ilog2().map_or(1, |doublings| 2 << doublings);
        let stride = stride * (1 + self.lateness(now).0 / MAX_USUAL_DELAY.0).next_power_of_two();
        // Cores may come in the same order at every tick, so each place has its turn.
        if !(place + now.0 / tick.0.max(1)).is_multiple_of(stride) {
            unsampled.iter_mut().for_each(|time| *time += ran);
            return None;
        }
        // A first sample also stands for the threads that end without any.
        Some(unsampled.replace(Nanos::ZERO).map_or(ran.times(stride), |before| before + ran))
    }

    /// By how much the collector is overdue.
    fn lateness(&self, now: Nanos) -> Nanos {
        now - Nanos(self.debts.reviewed_at.load(Relaxed)) - MAX_USUAL_DELAY
    }

    /// Thins less as the debt is paid off. Only the collector calls this.
    pub fn review(&self, now: Nanos) {
        self.debts.reviewed_at.store(now.0, Relaxed);
        let doublings = doublings_for(Nanos(self.debts.events_paid_at.load(Relaxed)) - now);
        if doublings != self.thinning().doublings {
            self.orders.doublings.store(doublings, Relaxed);
        }
    }
}

fn doublings_for(debt: Nanos) -> u8 {
    (debt - FREE_DEBT).0.div_ceil(DEBT_PER_DOUBLING.0).min(Thinning::MAX_DOUBLINGS.into()) as u8
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Nanos = Nanos::millis(1_000);

    fn governor(cores: u32) -> Governor {
        let governor = Governor::new();
        governor.set_cores(cores, cores.into(), Nanos::ZERO);
        governor
    }

    /// The share of one core that is spent in 20 s by a process which would spend `wanted` cores
    /// unthinned, and its greatest thinning.
    fn run(governor: &Governor, wanted: f64) -> (f64, u8) {
        let (step, mut spent, mut most) = (Nanos::micros(100), Nanos::ZERO, 0);
        for now in (1..=200_000).map(|number| step.times(number)) {
            let cost = Nanos::from_f64(step.as_f64() * wanted).per(governor.thinning().of_calls());
            governor.spend(cost, now);
            governor.review(now);
            (spent, most) = (spent + cost, most.max(governor.thinning().doublings));
        }
        (spent.as_f64() / SECOND.times(20).as_f64(), most)
    }

    #[test]
    fn a_process_within_its_budget_is_never_thinned() {
        assert_eq!(run(&governor(2), 0.015), (0.015, 0));
    }

    #[test]
    fn one_that_mostly_waits_may_spend_an_eighth_of_a_core_at_first() {
        let [young, old] = [1, 60].map(|age| {
            let governor = governor(2);
            governor.set_cores(2, 0.2, SECOND.times(age));
            run(&governor, 0.12)
        });
        assert!(young == (0.12, 0) && old.0 < 0.02, "{young:?} {old:?}");
    }

    #[test]
    fn several_analyses_together_take_no_more_of_the_collector_than_one() {
        let governor = governor(128);
        governor.set_analyses(4);
        let (spent, _) = run(&governor, 0.6);
        assert!((0.25..0.28).contains(&(4.0 * spent)), "{spent}");
    }

    #[test]
    fn any_other_spends_its_budget_and_never_more_than_a_quarter_of_a_core() {
        for (cores, budget) in [(2, 2.0 / 128.0), (16, 0.125), (128, 0.25)] {
            for wanted in [0.3, 4.0] {
                let (spent, _) = run(&governor(cores), wanted);
                assert!((budget..1.1 * budget).contains(&spent), "{cores} {wanted} {spent}");
            }
        }
    }

    #[test]
    fn thinning_ends_within_two_seconds_of_any_burst() {
        let governor = governor(2);
        governor.spend(SECOND.times(1_000), SECOND);
        assert_eq!(governor.thinning().doublings, Thinning::MAX_DOUBLINGS);
        governor.review(SECOND.times(3));
        assert_eq!(governor.thinning(), Thinning::NONE);
    }

    #[test]
    fn a_collector_that_is_kept_from_its_core_finds_little_to_read() {
        let (governor, tick, mut unsampled) = (governor(2), Nanos::millis(4), None);
        let sample =
            |number| governor.sample_weight((tick.times(number), tick), tick, &mut unsampled);
        let weights: Vec<Nanos> = (1..=2_500).filter_map(sample).collect();
        assert!(weights.len() < 300, "{}", weights.len());
        assert!(weights.iter().map(|weight| weight.0).sum::<u64>() > SECOND.times(9).0);
        governor.spend(Nanos(1), SECOND.times(10));
        assert_eq!(governor.thinning().doublings, Thinning::MAX_DOUBLINGS);
    }

    #[test]
    fn brief_signals_are_traced_in_runs_and_priced_by_the_waits_that_they_end() {
        let traced = |waits| {
            let governor = governor(2);
            let at = |number| Nanos::micros(10).times(number);
            (0..1_000_000).map(|number| governor.affords_signal(waits, at(number))).collect()
        };
        let [single, broadcast]: [Vec<bool>; 2] = [1, 100].map(traced);
        let mut runs = single.chunk_by(|a, b| a == b).filter(|run| run[0]);
        assert!(runs.all(|run| run.len() > 60));
        let count = |all: &[bool]| all.iter().filter(|&&is_traced| is_traced).count();
        assert!((3_400..3_800).contains(&count(&single)) && count(&broadcast) < 40);
    }

    #[test]
    fn the_samples_of_many_cores_are_few_and_every_core_s_weights_add_up() {
        let (governor, tick) = (governor(128), Nanos::millis(1));
        let (mut samples, mut threads, mut brief) = (0, [(None, Nanos::ZERO); 120], Nanos::ZERO);
        for now in (1..=1_000).map(|number| (tick.times(number), tick)) {
            governor.review(now.0);
            for (unsampled, sum) in &mut threads {
                if let Some(weight) = governor.sample_weight(now, tick, unsampled) {
                    (samples, *sum) = (samples + 1, *sum + weight);
                }
            }
            // Each of these lives for one tick.
            (0..8)
                .filter_map(|_| governor.sample_weight(now, tick, &mut None))
                .for_each(|it| brief += it);
        }
        assert_eq!((samples, brief), (39_000, tick.times(8_000)));
        assert!(
            threads.iter().all(|(_, sum)| sum.0.abs_diff(tick.times(1_000).0) < tick.times(8).0)
        );
    }
}
