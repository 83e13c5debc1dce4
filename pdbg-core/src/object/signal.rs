//! The meters of objects where one thread's signal ends the waits of others.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use super::origin::{Origin, Use};
use super::{Hold, Stamp, instance_of};
use crate::record::{Instance, Outcome};
use crate::thread::{self, BRIEF_HOLD, cursor};
use crate::clock;

/// Counts the operations on a condvar or the like, and times its waits.
pub struct SignalMeter {
    origin: Origin,
    waiters: AtomicU32,
    /// Waiters that have been signalled and have yet to wake. More signals are nothing new to them.
    signalled: AtomicU32,
    /// When the oldest waiter that has had no signal came.
    first_came: Stamp,
    /// The signaller decides whether a wait is traced, and the waiter learns it from these.
    traced_signals: AtomicU32,
    untraced_signals: AtomicU32,
}

impl SignalMeter {
    /// The meter of an object that the caller is creating.
    #[track_caller]
    pub const fn new(label: Option<&'static str>) -> Self {
        Self {
            origin: Origin::here(label),
            waiters: AtomicU32::new(0),
            signalled: AtomicU32::new(0),
            first_came: Stamp::new(),
            traced_signals: AtomicU32::new(0),
            untraced_signals: AtomicU32::new(0),
        }
    }

    /// Counts an operation.
    #[inline(always)]
    pub fn count(&self, used: Use) {
        if cursor().get().count_quickly(self.origin.key()).is_none() {
            self.count_slow(used);
        }
    }

    #[cold]
    #[inline(never)]
    fn count_slow(&self, used: Use) {
        thread::record(|recorder| recorder.operate(self.origin.site(used)?));
    }

    /// The caller is about to wake one waiter, or `all`.
    #[inline(always)]
    pub fn signal(&self, all: bool) {
        // Pairs with the addition in `wait_after`, so that the waiter's stamp is seen.
        let waiters = self.waiters.load(Acquire);
        if waiters != 0 && waiters > self.signalled.load(Relaxed) {
            let more = |signalled: u32| if all { waiters } else { waiters.min(signalled + 1) };
            self.signalled.update(Relaxed, Relaxed, more);
            self.announce(all);
        }
    }

    #[cold]
    #[inline(never)]
    fn announce(&self, all: bool) {
        let traced = thread::record(|recorder| {
            Some(recorder.signal(instance_of(self), all, self.first_came.get(clock::now())))
        });
        // The waiter reads these after the real signal, which orders them.
        match traced {
            Some(true) => self.traced_signals.fetch_add(1, Relaxed),
            Some(false) => self.untraced_signals.fetch_add(1, Relaxed),
            None => 0,
        };
    }

    /// Times a wait. `block` waits, and also says whether it timed out.
    #[cold]
    pub fn wait<R>(&self, used: Use, block: impl FnOnce() -> (R, bool)) -> R {
        self.wait_after(self.signals(), used, None, block)
    }

    /// Counts and times a condvar's wait. `block` releases the lock of `hold`, waits, takes the
    /// lock again, and also says whether it timed out.
    pub fn wait_unlocked<'a, R>(
        &self,
        used: Use,
        hold: Hold<'a>,
        block: impl FnOnce() -> (R, bool),
    ) -> (Hold<'a>, R) {
        self.count(used);
        hold.while_asleep(|lock| self.wait_after(self.signals(), used, Some(lock), block))
    }

    fn signals(&self) -> (u32, u32) {
        (self.traced_signals.load(Relaxed), self.untraced_signals.load(Relaxed))
    }

    fn wait_after<R>(
        &self,
        (traced, untraced): (u32, u32),
        used: Use,
        relock: Option<Instance>,
        block: impl FnOnce() -> (R, bool),
    ) -> R {
        let Some(wait) = thread::record(|recorder| recorder.begin_wait(self.origin.site(used)?)) else {
            return block().0;
        };
        if self.waiters.load(Relaxed) <= self.signalled.load(Relaxed) {
            self.first_came.set(wait.since);
        }
        self.waiters.fetch_add(1, Release);
        let (result, timed_out) = block();
        // In this order, a signal in between is announced once too often rather than not at all.
        self.signalled.update(Relaxed, Relaxed, |signalled| signalled.saturating_sub(1));
        self.waiters.fetch_sub(1, Relaxed);

        let after = self.signals();
        let was_traced = after.0 != traced;
        let outcome = match timed_out {
            true => Outcome::TimedOut,
            false if after == (traced, untraced) => Outcome::Unsignalled,
            false => Outcome::Woken,
        };
        thread::record(|recorder| {
            recorder.end_wait(wait, instance_of(self), relock, outcome, |took| was_traced || (outcome != Outcome::Woken && took >= BRIEF_HOLD));
            Some(())
        });
        result
    }
}

/// The meter of a barrier, whose last arriver signals the rest.
pub struct BarrierMeter {
    meter: SignalMeter,
    threads: usize,
    arrived: AtomicUsize,
}

impl BarrierMeter {
    /// The meter of a barrier for that many threads, which the caller is creating.
    #[track_caller]
    pub const fn new(label: Option<&'static str>, threads: usize) -> Self {
        Self { meter: SignalMeter::new(label), threads, arrived: AtomicUsize::new(0) }
    }

    /// Arrives at the barrier by calling `block`.
    pub fn wait<R>(&self, used: Use, block: impl FnOnce() -> R) -> R {
        let meter = &self.meter;
        meter.count(used);
        let signals = meter.signals();
        let next = |arrived: usize| if arrived + 1 < self.threads { arrived + 1 } else { 0 };
        // Every arriver reads `signals` before the last one changes them.
        if next(self.arrived.update(AcqRel, Relaxed, next)) != 0 {
            return meter.wait_after(signals, used, None, || (block(), false));
        }
        if self.threads > 1 {
            meter.signalled.store(meter.waiters.load(Acquire), Relaxed);
            meter.announce(true);
        }
        block()
    }
}
