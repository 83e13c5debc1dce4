//! How a thread that gives a signal and those that wait for it agree on whether to trace it.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::ShortTime;
use crate::record::{MIN_TRACED_ROUNDS, ObjectInstance, WaitOutcome};
use crate::state::GOVERNOR;
use crate::thread::{self, OpenWait, PendingSignal, Recorder};
use crate::{Nanos, clock};

/// Offers a signal to the recorder, and returns whether that wrote it.
pub(crate) type TraceSignal<'a> = &'a dyn Fn(&mut Recorder, PendingSignal) -> bool;

/// The state that the waiters at one object share with its signallers.
pub(crate) struct WaitChannel {
    waiters: AtomicU32,
    /// Waiters that have been signalled and have yet to wake. Further signals do not affect them.
    signalled: AtomicU32,
    /// When the oldest unsignalled waiter began to wait. With several waiters it is an estimate.
    pub(super) first_wait_at: ShortTime,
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

pub(super) struct WaitEnd<'a> {
    pub(super) timed_out: bool,
    /// The waiter was among the `waiters`, so every signal for it has been counted.
    pub(super) was_listed: bool,
    /// A wait that lay mostly before this time is explained without a signal of its own.
    pub(super) stalled_until: Option<&'a ShortTime>,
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
        // Pairs with the addition in `enlist`, so that the waiter's stamp is seen.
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
        // Pairs with the addition in `enlist`, so that the waiter's stamp is seen.
        self.waiters.load(Acquire) != 0
    }

    /// Offers a signal that ends so many `waits` to `trace`, and returns whether that wrote it.
    #[cold]
    #[inline(never)]
    pub(crate) fn announce(
        &self,
        instance: ObjectInstance,
        all: bool,
        waits: u32,
        trace: TraceSignal<'_>,
    ) -> bool {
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
        match traced {
            Some(true) => self.note_traced(waits),
            Some(false) => _ = self.untraced.fetch_add(1, Relaxed),
            None => {}
        }
        traced == Some(true)
    }

    /// The waiter reads the counts after the real signal, which orders them.
    pub(super) fn note_traced(&self, waits: u32) {
        self.tickets.fetch_add(waits, Relaxed);
        self.traced.fetch_add(1, Relaxed);
    }

    /// A traced signal has ended this many fewer `waits` than it was announced for.
    pub(super) fn withdraw(&self, waits: u32) {
        self.tickets.update(Relaxed, Relaxed, |left| left.saturating_sub(waits));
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
        thread::record(begin).inspect(|wait| self.enlist(Some(wait.since)))
    }

    /// Adds a waiter. If no other is waiting for a signal, the oldest wait is the one `since` then.
    #[inline]
    pub(super) fn enlist(&self, since: Option<Nanos>) {
        let is_first = |_: &_| self.waiters.load(Relaxed) <= self.signalled.load(Relaxed);
        since.filter(is_first).into_iter().for_each(|since| self.first_wait_at.set(since));
        self.waiters.fetch_add(1, Release);
    }

    #[inline]
    pub(super) fn delist(&self) {
        // In this order, a signal in between is announced once too often rather than not at all.
        if self.signalled.load(Relaxed) != 0 {
            self.signalled.update(Relaxed, Relaxed, |signalled| signalled.saturating_sub(1));
        }
        // Pairs with the load in `reach`, which keeps that order.
        self.waiters.fetch_sub(1, Release);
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
        self.delist();
        let end = WaitEnd { timed_out, was_listed: true, stalled_until: None };
        self.record_end(wait, seen, instance, relock, end);
    }

    /// Writes or only counts a wait that has just ended, and returns the time.
    #[inline]
    pub(super) fn record_end(
        &self,
        wait: OpenWait,
        seen: SignalCounts,
        instance: ObjectInstance,
        relock: Option<ObjectInstance>,
        WaitEnd { timed_out, was_listed, stalled_until }: WaitEnd<'_>,
    ) -> Nanos {
        let (after, now) = (self.seen(), clock::now_unordered());
        let outcome = match timed_out {
            true => WaitOutcome::TimedOut,
            false if after == seen => WaitOutcome::Unsignalled,
            false => WaitOutcome::Woken,
        };
        let take_ticket = || self.tickets.try_update(Relaxed, Relaxed, |left| left.checked_sub(1));
        let is_mostly_before = |it: &ShortTime| it.get(now) - wait.since > now - it.get(now);
        let is_traced = after.traced != seen.traced
            && (take_ticket().is_ok()
                || (was_listed && after.untraced == seen.untraced)
                || stalled_until.is_some_and(is_mostly_before));
        let is_long = now - wait.since >= GOVERNOR.thinning().min_signal();
        if is_traced || (outcome != WaitOutcome::Woken && is_long) {
            thread::update(&mut |recorder| recorder.end_wait(wait, now, instance, relock, outcome));
        } else {
            wait.end_untraced(now);
        }
        now
    }
}
