//! The meters of futexes, which no wrapper carries and so are found by address.
//!
//! A waiter lists itself on a cache line that its waker writes too. In a [`FutexStreak`], waiting for that
//! line decides whether the thread sleeps, and can halve the program's speed. So such a thread *lingers*:
//! it says once that it may be waiting, and then it and its wakers seldom write to the line.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::ShortTime;
use super::wait_channel::{TraceSignal, WaitChannel, WaitEnd};
use crate::clock;
use crate::record::ObjectInstance;
use crate::state::GOVERNOR;
use crate::thread::{self, FutexStreak, OpenWait, PendingSignal, Recorder};

/// The slots that addresses are hashed to. A collision only adds or drops a traced signal.
const SLOTS: usize = 4_096;

static METERS: [FutexMeter; SLOTS] = [const { FutexMeter::new() }; SLOTS];

#[repr(align(64))]
pub(crate) struct FutexMeter {
    pub(crate) signals: WaitChannel,
    /// The threads that may be waiting without being listed. One leaves at the end of a later wait, so
    /// this may stay too high, which only adds traced signals.
    lingerers: AtomicU32,
    /// When the latest stall in a fight ended, with a traced signal. That explains the waits of all who
    /// slept through it, though it woke only one.
    stalled_until: ShortTime,
}

/// How the kernel ended a wait.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FutexOutcome {
    Slept,
    /// The word had changed, so the thread did not sleep.
    Changed,
    TimedOut,
}

/// The waits that a wake is about to end.
#[derive(Clone, Copy)]
pub(crate) struct FutexReach {
    listed: u32,
    /// At most so many more.
    lingering: u32,
}

impl FutexMeter {
    const fn new() -> Self {
        Self {
            signals: WaitChannel::new(),
            lingerers: AtomicU32::new(0),
            stalled_until: ShortTime::new(),
        }
    }

    /// What stands for the futex at `address`.
    #[inline(always)]
    pub(crate) fn instance(address: usize) -> ObjectInstance {
        ObjectInstance((address >> 2) as u32)
    }

    #[inline(always)]
    pub(crate) fn of(instance: ObjectInstance) -> &'static Self {
        &METERS[(instance.0.wrapping_mul(0x9E37_79B9) >> 20) as usize % SLOTS]
    }

    /// Times the wait that `block` makes. Inlined, so that it adds no frame to the wait's stack.
    #[inline(always)]
    pub(crate) fn wait<R>(
        &self,
        instance: ObjectInstance,
        streak: &FutexStreak,
        begin: &dyn Fn(&mut Recorder) -> Option<OpenWait>,
        block: impl FnOnce() -> (R, FutexOutcome),
    ) -> R {
        let seen = self.signals.seen();
        let Some(wait) = thread::record(begin) else { return block().0 };
        let lingered_at = streak.futex();
        let was_listed = lingered_at != Some(instance);
        if was_listed {
            // A lingerer may have waited for longer.
            self.signals.enlist((self.lingerers.load(Relaxed) == 0).then_some(wait.since));
        }
        let (result, outcome) = block();
        if was_listed {
            self.signals.delist();
        }
        let timed_out = outcome == FutexOutcome::TimedOut;
        let end = WaitEnd { timed_out, was_listed, stalled_until: Some(&self.stalled_until) };
        let now = self.signals.record_end(wait, seen, instance, None, end);
        streak.note_wait(instance, now, outcome != FutexOutcome::Changed);
        if streak.futex() != lingered_at {
            Self::move_lingerer(lingered_at, streak.futex());
        }
        result
    }

    #[cold]
    #[inline(never)]
    fn move_lingerer(from: Option<ObjectInstance>, to: Option<ObjectInstance>) {
        if let Some(from) = from {
            // A wait in a signal handler may have come in between, and left already.
            Self::of(from).lingerers.update(Relaxed, Relaxed, |count| count.saturating_sub(1));
        }
        if let Some(to) = to {
            Self::of(to).lingerers.fetch_add(1, Relaxed);
        }
    }

    /// The waits that a wake of one waiter, or of `all`, may end. If any, call `announce`.
    #[inline(always)]
    pub(crate) fn reach(&self, all: bool) -> Option<FutexReach> {
        let (listed, lingerers) = (self.signals.reach(all), self.lingerers.load(Relaxed));
        let lingering = if all { lingerers } else { lingerers.min(1 - listed) };
        (listed > 0 || lingering > 0).then_some(FutexReach { listed, lingering })
    }

    /// Offers the wake to `trace`, and returns whether that wrote it.
    #[inline(never)]
    pub(crate) fn announce(
        &self,
        instance: ObjectInstance,
        all: bool,
        FutexReach { listed, lingering }: FutexReach,
        streak: &FutexStreak,
        trace: TraceSignal<'_>,
    ) -> bool {
        let (waits, now) = (listed + lingering, clock::now_unordered());
        let (stamp, woke_at) = (self.signals.first_wait_at.get(now), streak.note_wake(now));
        // Steady wakes keep the stamp under the length from which every signal is traced. A holder that
        // stalls lets it pass that.
        let min_signal = GOVERNOR.thinning().min_signal();
        if listed > 0 || now - stamp >= min_signal.per(2) {
            let is_traced = self.signals.announce(instance, all, waits, trace);
            if is_traced && now - stamp >= min_signal && self.lingerers.load(Relaxed) > 0 {
                self.stalled_until.set(now);
            }
            return is_traced;
        }
        let first_wait_at = stamp.max(woke_at);
        let signal = PendingSignal { now, instance, all, waits, first_wait_at, is_in_run: false };
        let offer = |recorder: &mut Recorder| {
            trace(recorder, signal).then(|| self.signals.note_traced(waits))
        };
        thread::record(offer).is_some()
    }

    /// A traced wake has `woken` so many. The lingerers that it did not wake were not waiting.
    pub(crate) fn settle(&self, FutexReach { listed, lingering }: FutexReach, woken: u32) {
        if let absent @ 1.. = lingering.saturating_sub(woken.saturating_sub(listed)) {
            self.signals.withdraw(absent);
        }
    }
}
