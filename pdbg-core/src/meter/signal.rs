//! The meters of objects where one thread's signal ends the waits of others.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::origin::{ObjectOrigin, ObjectUse};
use super::{Hold, ShortTime, instance_of};
use crate::record::{MIN_TRACED_ROUNDS, ObjectInstance, WaitOutcome};

use crate::clock;
use crate::state::GOVERNOR;
use crate::thread::{self, OpenWait, PendingSignal, Recorder, TimedNotify, cursor};

/// The state that the waiters at one object share with its signallers.
pub(crate) struct WaitChannel {
    waiters: AtomicU32,
    /// Waiters that have been signalled and have yet to wake. Further signals do not affect them.
    signalled: AtomicU32,
    /// When the oldest unsignalled waiter began to wait. With several waiters it is an estimate.
    first_wait_at: ShortTime,
    /// The counts of traced and untraced signals. The signaller decides, and a waiter learns from
    /// these whether to trace its wait.
    traced: AtomicU32,
    untraced: AtomicU32,
    /// The waits that traced signals have ended, and that have yet to be written. Of a pool that has
    /// waited through signals of both kinds, only so many trace theirs.
    tickets: AtomicU32,
    /// The latest signals for all that have been traced in a row, as far as they are still too few.
    run: AtomicU32,
}

/// How many signals of either kind there had been.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct SignalCounts {
    traced: u32,
    untraced: u32,
}

impl WaitChannel {
    pub(crate) const fn new() -> Self {
        Self {
            waiters: AtomicU32::new(0),
            signalled: AtomicU32::new(0),
            first_wait_at: ShortTime::new(),
            traced: AtomicU32::new(0),
            untraced: AtomicU32::new(0),
            tickets: AtomicU32::new(0),
            run: AtomicU32::new(0),
        }
    }

    /// How many unsignalled waiters a signal for one, or for `all`, reaches. If any, call `announce`.
    #[inline(always)]
    pub(crate) fn reach(&self, all: bool) -> u32 {
        // Pairs with the addition in `begin_wait`, so that the waiter's stamp is seen.
        let waiters = self.waiters.load(Acquire);
        if waiters == 0 {
            return 0;
        }
        let unsignalled = waiters.saturating_sub(self.signalled.load(Relaxed));
        if unsignalled > 0 {
            let more = |signalled: u32| if all { waiters } else { waiters.min(signalled + 1) };
            self.signalled.update(Relaxed, Relaxed, more);
        }
        if all { unsignalled } else { unsignalled.min(1) }
    }

    #[inline(always)]
    pub(crate) fn has_waiters(&self) -> bool {
        // Pairs with the addition in `begin_wait`, so that the waiter's stamp is seen.
        self.waiters.load(Acquire) != 0
    }

    /// Offers a signal that ends so many `waits` to `trace`, which returns whether it wrote it.
    #[cold]
    #[inline(never)]
    pub(crate) fn announce(
        &self,
        instance: ObjectInstance,
        all: bool,
        waits: u32,
        trace: &dyn Fn(&mut Recorder, PendingSignal) -> bool,
    ) {
        let traced = thread::record(|recorder| {
            let now = clock::now();
            let first_wait_at = self.first_wait_at.get(now);
            // Any remaining waiter began later. In a pool there always is one.
            self.first_wait_at.set(first_wait_at + (now - first_wait_at).per(2));
            let run = if all { self.run.load(Relaxed) } else { 0 };
            let is_in_run = (1..MIN_TRACED_ROUNDS).contains(&run);
            let signal = PendingSignal { now, instance, all, waits, first_wait_at, is_in_run };
            let is_traced = trace(recorder, signal);
            if all {
                self.run.store(if is_traced { MIN_TRACED_ROUNDS.min(run + 1) } else { 0 }, Relaxed);
            }
            Some(is_traced)
        });
        // The waiter reads these after the real signal, which orders them.
        match traced {
            Some(true) => {
                self.tickets.fetch_add(waits, Relaxed);
                self.traced.fetch_add(1, Relaxed)
            }
            Some(false) => self.untraced.fetch_add(1, Relaxed),
            None => 0,
        };
    }

    pub(crate) fn seen(&self) -> SignalCounts {
        SignalCounts { traced: self.traced.load(Relaxed), untraced: self.untraced.load(Relaxed) }
    }

    /// Times a wait for a signal that comes after those `seen`. `block` waits, and also returns
    /// whether it timed out. At a condvar, it also has to take the lock `relock` again.
    pub(crate) fn wait<R>(
        &self,
        seen: SignalCounts,
        begin: &dyn Fn(&mut Recorder) -> Option<OpenWait>,
        instance: ObjectInstance,
        relock: Option<ObjectInstance>,
        block: impl FnOnce() -> (R, bool),
    ) -> R {
        let Some(wait) = self.begin_wait(begin) else { return block().0 };
        let (result, timed_out) = block();
        self.end_wait(wait, seen, instance, relock, timed_out);
        result
    }

    #[inline]
    pub(crate) fn begin_wait(
        &self,
        begin: &dyn Fn(&mut Recorder) -> Option<OpenWait>,
    ) -> Option<OpenWait> {
        let wait = thread::record(begin)?;
        if self.waiters.load(Relaxed) <= self.signalled.load(Relaxed) {
            self.first_wait_at.set(wait.since);
        }
        self.waiters.fetch_add(1, Release);
        Some(wait)
    }

    #[inline]
    pub(crate) fn end_wait(
        &self,
        wait: OpenWait,
        seen: SignalCounts,
        instance: ObjectInstance,
        relock: Option<ObjectInstance>,
        timed_out: bool,
    ) {
        // In this order, a signal in between is announced once too often rather than not at all.
        if self.signalled.load(Relaxed) != 0 {
            self.signalled.update(Relaxed, Relaxed, |signalled| signalled.saturating_sub(1));
        }
        // Pairs with the load in `reach`, which keeps that order.
        self.waiters.fetch_sub(1, Release);

        let (after, now) = (self.seen(), clock::now_unordered());
        let outcome = match timed_out {
            true => WaitOutcome::TimedOut,
            false if after == seen => WaitOutcome::Unsignalled,
            false => WaitOutcome::Woken,
        };
        let take_ticket = || self.tickets.try_update(Relaxed, Relaxed, |left| left.checked_sub(1));
        let is_traced = after.traced != seen.traced
            && (take_ticket().is_ok() || after.untraced == seen.untraced);
        let is_long = now - wait.since >= GOVERNOR.thinning().min_signal();
        if is_traced || (outcome != WaitOutcome::Woken && is_long) {
            thread::update(&mut |recorder| recorder.end_wait(wait, now, instance, relock, outcome));
        } else {
            wait.end_untraced(now);
        }
    }
}

/// Counts the operations on a condvar or the like, and times its waits.
pub struct SignalMeter {
    pub(super) origin: ObjectOrigin,
    pub(super) signals: WaitChannel,
}

impl SignalMeter {
    /// The meter of an object that the caller is creating.
    #[track_caller]
    pub const fn new(label: Option<&'static str>) -> Self {
        Self { origin: ObjectOrigin::here(label), signals: WaitChannel::new() }
    }

    /// Counts an operation.
    #[inline(always)]
    pub fn count(&self, used: ObjectUse) {
        if cursor().get().count_fast(self.origin.key()).is_none() {
            self.count_slow(used);
        }
    }

    #[cold]
    #[inline(never)]
    fn count_slow(&self, used: ObjectUse) {
        thread::record(|recorder| recorder.count_operation(self.origin.site(used)?));
    }

    /// The caller is about to wake one waiter, or `all`.
    #[inline(always)]
    pub fn signal(&self, all: bool) {
        if let waits @ 1.. = self.signals.reach(all) {
            self.announce(all, waits);
        }
    }

    /// Counts a condvar's notification, which `wake` gives to one waiter or to `all`.
    #[inline(always)]
    pub fn notify<R>(&self, used: ObjectUse, all: bool, wake: impl FnOnce() -> R) -> R {
        self.count(used);
        let timed = self.begin_notify(used, all);
        let result = wake();
        timed.into_iter().for_each(TimedNotify::end);
        result
    }

    /// Like `notify`, for a condvar whose notification costs almost nothing if nobody waits.
    #[inline(always)]
    pub fn notify_if_awaited<R>(&self, used: ObjectUse, all: bool, wake: impl FnOnce() -> R) -> R {
        if self.signals.waiters.load(Relaxed) != 0 {
            return self.notify(used, all, wake);
        }
        self.count(used);
        wake()
    }

    #[inline(never)]
    fn begin_notify(&self, used: ObjectUse, all: bool) -> Option<TimedNotify> {
        let waits = self.signals.reach(all);
        let has_waiter = waits > 0;
        if has_waiter {
            self.announce(all, waits);
        }
        thread::record(|recorder| {
            recorder.begin_notify(self.origin.site(used)?, used.location, all, has_waiter)
        })
    }

    #[cold]
    #[inline(never)]
    pub(super) fn announce(&self, all: bool, waits: u32) {
        self.signals.announce(instance_of(self), all, waits, &Recorder::signal);
    }

    /// Times a wait. `block` waits, and also returns whether it timed out.
    #[cold]
    pub fn wait<R>(&self, used: ObjectUse, block: impl FnOnce() -> (R, bool)) -> R {
        self.wait_after(self.signals.seen(), used, None, block)
    }

    /// Counts and times a condvar's wait. `block` releases the lock of `hold`, waits, takes the
    /// lock again, and also returns whether it timed out.
    pub fn wait_unlocked<'a, R>(
        &self,
        used: ObjectUse,
        hold: Hold<'a>,
        block: impl FnOnce() -> (R, bool),
    ) -> (Hold<'a>, R) {
        self.count(used);
        thread::record(|recorder| {
            recorder.begin_condvar_wait(self.origin.site(used)?, hold.is_resumed())
        });
        let block = || {
            let (result, timed_out) = block();
            ((result, timed_out), timed_out)
        };
        let (hold, (result, timed_out)) =
            hold.while_asleep(|lock| self.wait_after(self.signals.seen(), used, Some(lock), block));
        if !timed_out {
            thread::record(|recorder| recorder.end_condvar_wait(self.origin.site(used)?));
        }
        (hold, result)
    }

    pub(super) fn wait_after<R>(
        &self,
        seen: SignalCounts,
        used: ObjectUse,
        relock: Option<ObjectInstance>,
        block: impl FnOnce() -> (R, bool),
    ) -> R {
        let begin = |recorder: &mut Recorder| match relock {
            Some(_) => recorder.begin_wait_in_hold(self.origin.site(used)?),
            None => recorder.begin_wait(self.origin.site(used)?),
        };
        self.signals.wait(seen, &begin, instance_of(self), relock, block)
    }
}
