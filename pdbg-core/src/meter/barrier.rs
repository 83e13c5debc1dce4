//! The meter of a barrier, whose last arriver signals the rest.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use super::{ObjectUse, ShortTime, SignalMeter};
use crate::{Nanos, clock, thread};

/// Counts the arrivals at a barrier, and times its waits.
pub struct BarrierMeter {
    meter: SignalMeter,
    threads: usize,
    arrived: AtomicUsize,
    /// The longest time, in nanoseconds, that any thread of this round took to arrive from its last
    /// barrier.
    longest_work: AtomicU32,
    opened: ShortTime,
}

impl BarrierMeter {
    /// The meter of a barrier for that many threads, which the caller is creating.
    #[track_caller]
    pub const fn new(label: Option<&'static str>, threads: usize) -> Self {
        Self {
            meter: SignalMeter::new(label),
            threads,
            arrived: AtomicUsize::new(0),
            longest_work: AtomicU32::new(0),
            opened: ShortTime::new(),
        }
    }

    /// Arrives at the barrier by calling `block`.
    pub fn wait<R>(&self, used: ObjectUse, block: impl FnOnce() -> R) -> R {
        let meter = &self.meter;
        let worked = thread::record(|recorder| recorder.since_barrier()?.0.try_into().ok());
        self.longest_work.fetch_max(worked.unwrap_or(u32::MAX), Relaxed);
        meter.count(used);
        let seen = meter.signals.seen();
        let next = |arrived: usize| if arrived + 1 < self.threads { arrived + 1 } else { 0 };
        // Every arriver has read `seen` and added to `longest_work` before the last one changes
        // them.
        let result = if next(self.arrived.update(AcqRel, Relaxed, next)) != 0 {
            meter.wait_after(seen, used, None, || (block(), false))
        } else {
            self.open(used);
            thread::within_wrapper(block)
        };
        thread::update(&mut |recorder| recorder.leave_barrier(|now| self.opened.get(now)));
        result
    }

    fn open(&self, used: ObjectUse) {
        let longest_work = Nanos(self.longest_work.swap(0, Relaxed).into());
        thread::record(|recorder| {
            let now = clock::now();
            self.opened.set(now);
            recorder.open_barrier(
                self.meter.origin.site(used)?,
                used.location,
                now,
                self.threads as u64,
                longest_work,
            )
        });
        if self.threads > 1 {
            // A waiter may have arrived and not yet been counted, so it is announced in any case.
            self.meter.signals.reach(true);
            self.meter.announce(true, self.threads as u32 - 1);
        }
    }
}
