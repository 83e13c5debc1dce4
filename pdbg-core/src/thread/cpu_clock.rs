//! Reads a thread's CPU time, and evens out a clock that moves only in steps, as gVisor's and Windows' do.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::{Nanos, os};

/// The step of such a clock, which is the kernel's tick.
const COARSE_STEP: Nanos = if cfg!(windows) { Nanos::micros(15_625) } else { Nanos::millis(10) };

/// Set before any other thread is recorded.
static IS_COARSE: AtomicBool = AtomicBool::new(false);

/// An exact clock moves between any two readings, since they take time themselves. Apple's counts
/// microseconds, so it need not, and is exact enough all the same.
pub(crate) fn check_resolution() {
    let [first, second, third] = [(); 3].map(|()| os::cpu_time());
    let has_stood = first.is_some() && (first == second || second == third);
    IS_COARSE.store(has_stood && !cfg!(target_vendor = "apple"), Relaxed);
}

/// The calling thread's CPU time. It was `last` before, and the thread has since been outside its
/// waits for the time `active`.
pub(super) fn read(last: Nanos, active: Nanos) -> Option<Nanos> {
    let reading = os::cpu_time()?;
    Some(if IS_COARSE.load(Relaxed) { between_steps(reading, last, active) } else { reading })
}

/// The thread is taken to have run throughout, as far as that keeps within a step of the `reading`.
fn between_steps(reading: Nanos, last: Nanos, active: Nanos) -> Nanos {
    (last + active).clamp(reading - COARSE_STEP, reading + COARSE_STEP).max(last)
}

#[cfg(all(test, not(windows)))]
mod tests {
    use super::*;

    /// The evened-out time after each 4 ms, of a thread that runs for `share` of the time.
    fn readings(share: f64) -> Vec<u64> {
        let mut last = Nanos::ZERO;
        let read = |step: u64| {
            let reading = COARSE_STEP.times((4.0 * step as f64 * share) as u64 / 10);
            last = between_steps(reading, last, Nanos::millis(4));
            last.0 / 1_000_000
        };
        (1..=100).map(read).collect()
    }

    #[test]
    fn a_thread_that_runs_loses_nothing_and_one_that_sleeps_gains_a_step_at_most() {
        assert_eq!(readings(1.0), (1..=100).map(|step| 4 * step).collect::<Vec<_>>());
        assert!((200..=210).contains(&readings(0.5)[99]));
        assert_eq!(readings(0.0)[99], 10);
    }

    #[test]
    fn time_that_ran_inside_waits_is_not_left_for_a_later_sleep() {
        assert_eq!(between_steps(Nanos::millis(300), Nanos::ZERO, Nanos::ZERO), Nanos::millis(290));
    }
}
