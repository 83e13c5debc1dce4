//! The time since recording began, from the cycle counter where the kernel trusts it.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use crate::Nanos;
use crate::os::{self, Cycles};
use crate::sort::{Keyed, sort};

/// The time between the two readings that find the counter's rate, to about 0.01%.
const CALIBRATION_TIME: Nanos = Nanos::micros(300);
/// The smallest difference between the two clocks, beyond the rate's error, that counts as a jump.
const MIN_JUMP: Nanos = Nanos::millis(50);

static START: OnceLock<Instant> = OnceLock::new();
static START_CYCLES: AtomicU64 = AtomicU64::new(0);
/// Nanoseconds per tick, times 2^32. Zero while the counter is not in use.
static RATE: AtomicU64 = AtomicU64::new(0);
static IS_STOPPED: AtomicBool = AtomicBool::new(false);
static STOPPED_RATE: AtomicU64 = AtomicU64::new(0);
static READ_COST: AtomicU64 = AtomicU64::new(0);

/// Starts the clock. It is read from the system unless `may_count_cycles`.
pub(crate) fn start(may_count_cycles: bool) {
    let start = *START.get_or_init(Instant::now);
    if may_count_cycles && os::cycles_are_stable() {
        let (first_cycles, first) = read_both(start);
        while Nanos::from(start.elapsed()) < first + CALIBRATION_TIME {}
        let (cycles, time) = read_both(start);
        let elapsed_cycles = cycles.0.wrapping_sub(first_cycles.0).max(1);
        let rate = ((u128::from((time - first).0) << 32) / u128::from(elapsed_cycles)).max(1);
        let cycles_since_start = (u128::from(time.0) << 32) / rate;
        START_CYCLES.store(cycles.0.wrapping_sub(cycles_since_start as u64), Relaxed);
        // Pairs with the load in `now`, which then sees `START_CYCLES`.
        RATE.store(rate as u64, Release);
    }
    let mut gaps = [Keyed::default(); 33];
    for gap in &mut gaps {
        let before = now();
        gap.key = (now() - before).0;
    }
    sort(&mut gaps);
    READ_COST.store(gaps[gaps.len() / 2].key, Relaxed);
}

/// Reads both clocks at one moment. It takes the narrowest of several tries, since any may be
/// interrupted.
fn read_both(start: Instant) -> (Cycles, Nanos) {
    let (mut narrowest, mut best) = (u64::MAX, (Cycles(0), Nanos::ZERO));
    for _ in 0..8 {
        let before = os::cycles();
        let time = Nanos::from(start.elapsed());
        let width = os::cycles().0.wrapping_sub(before.0);
        if width <= narrowest {
            (narrowest, best) = (width, (Cycles(before.0.wrapping_add(width / 2)), time));
        }
    }
    best
}

/// The time, read once all earlier instructions are done. Safe in a signal handler.
#[inline]
pub(crate) fn now() -> Nanos {
    read(os::cycles)
}

/// A cheaper `now`, which may be read while earlier instructions are still running.
#[inline]
pub(crate) fn now_unordered() -> Nanos {
    read(os::cycles_unordered)
}

#[inline(always)]
fn read(cycles: fn() -> Cycles) -> Nanos {
    match RATE.load(Acquire) {
        0 => system_now(),
        rate => {
            let cycles = cycles().0.saturating_sub(START_CYCLES.load(Relaxed));
            Nanos(((u128::from(cycles) * u128::from(rate)) >> 32) as u64)
        }
    }
}

/// Reads no clock from now on. A sandbox may forbid the counter, and the system call too.
pub(crate) fn stop() {
    IS_STOPPED.store(true, Relaxed);
    STOPPED_RATE.fetch_max(RATE.swap(0, Relaxed), Relaxed);
}

/// Undoes `stop`.
pub(crate) fn resume() {
    IS_STOPPED.store(false, Relaxed);
    // Pairs with the load in `read`, as in `start`.
    RATE.store(STOPPED_RATE.swap(0, Relaxed), Release);
}

#[inline(never)]
fn system_now() -> Nanos {
    START
        .get()
        .filter(|_| !IS_STOPPED.load(Relaxed))
        .map_or(Nanos::ZERO, |start| start.elapsed().into())
}

/// The time that one reading takes, which every measured interval includes.
pub(crate) fn read_cost() -> Nanos {
    Nanos(READ_COST.load(Relaxed))
}

/// Falls back to the system's clock if the cycle counter has jumped, as it may over a suspend.
/// Returns whether it has.
pub(crate) fn abandon_if_jumped() -> bool {
    let (before, counted, after) = (system_now(), now(), system_now());
    let jumped = disagree(before, counted, after);
    if jumped {
        RATE.store(0, Relaxed);
    }
    jumped
}

fn disagree(before: Nanos, counted: Nanos, after: Nanos) -> bool {
    let slack = MIN_JUMP + after.per(500);
    counted < before - slack || counted > after + slack
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drift_and_a_slow_reading_are_not_a_jump() {
        let hour = Nanos::millis(3_600_000);
        assert!(!disagree(hour, hour + Nanos::millis(2_000), hour));
        assert!(!disagree(Nanos::millis(10), Nanos::millis(500), Nanos::millis(900)));
    }

    #[test]
    fn a_jump_is_seen_in_both_directions() {
        let second = Nanos::millis(1_000);
        assert!(disagree(second, Nanos::ZERO, second));
        assert!(disagree(second, second.times(2), second));
    }
}
