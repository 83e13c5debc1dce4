//! Notices that the whole process was stopped, by a sleep of the collector's that ends far too late.

use std::ops::Range;
use std::time::Duration;

use crate::state::collector;
use crate::{Nanos, clock, os};

/// A sleep that lasts this much too long is longer than any quota's throttling, which has periods of
/// 100 ms.
const MIN_STOP: Nanos = Nanos::millis(120);
/// Where the system does not tell how long a thread waited for a core, that may have been this long.
const MAX_UNKNOWN_DELAY: Nanos = Nanos::millis(1_000);
/// The run delay is read this often, so that little of what it has gained is from before a stop.
const READING_INTERVAL: Nanos = Nanos::millis(500);

#[derive(Default)]
pub(super) struct StopDetector {
    /// When the thread's run delay was last read, and what it was.
    reading: Option<(Nanos, Option<Nanos>)>,
    /// A sleep that ended too late, and when it was due.
    late: Option<(Range<Nanos>, Nanos)>,
}

impl StopDetector {
    pub(super) fn sleep(&mut self, interval: Duration) {
        let began = clock::now();
        collector::sleep(interval);
        let (due, now) = (began + interval.into(), clock::now());
        if now - due >= MIN_STOP {
            self.late = Some((began..now, due));
        }
    }

    /// Notes a late sleep as a stop, unless the thread only lacked a core. This starts a thread, and
    /// so is for a tick.
    pub(super) fn check(&mut self) {
        let now = clock::now();
        if self.late.is_none() && self.reading.is_some_and(|(at, _)| now - at < READING_INTERVAL) {
            return;
        }
        let delay = os::own_run_delay();
        let before = self.reading.replace((now, delay)).map_or(Some(Nanos::ZERO), |it| it.1);
        let Some((sleep, due)) = self.late.take() else { return };
        let (resumed, least) = match delay.zip(before) {
            Some((delay, before)) => (sleep.end - (delay - before), MIN_STOP),
            None => (sleep.end, MAX_UNKNOWN_DELAY),
        };
        if resumed - due >= least {
            collector::note_pause(sleep.start..resumed);
        }
    }
}
