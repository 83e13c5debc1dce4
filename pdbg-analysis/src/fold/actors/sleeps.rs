//! Tells a thread that sleeps as part of its work from one that only dozes: a ticker, a listener, or
//! a worker that polls for a job.

use pdbg_core::Nanos;

use crate::thresholds::*;

#[derive(Clone, Copy, Default)]
pub struct SleepHabit {
    /// How much more sleep its latest work accounts for, in nanoseconds.
    earned: f64,
    last_seen: Option<Nanos>,
    /// Its latest wait ran out of time, so that the next may be only a sleep too.
    pub timed_out: bool,
}

impl SleepHabit {
    /// The thread was found asleep `at` the end of a time of this `length`, in which it `ran` for so
    /// long. Returns whether it dozes.
    pub fn note(&mut self, at: Nanos, length: Nanos, ran: Nanos) -> bool {
        if ran > Nanos::ZERO {
            self.earned = ran.as_f64() / NEGLIGIBLE_SHARE;
        }
        self.earned -= length.as_f64();
        self.last_seen = Some(at);
        self.earned < 0.0
    }

    pub fn has_just_slept(&self, now: Nanos) -> bool {
        self.last_seen.is_some_and(|at| now - at < RECENT_SLEEP)
    }
}
