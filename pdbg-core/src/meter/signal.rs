//! The meters of objects where one thread's signal ends the waits of others.

use super::origin::{ObjectOrigin, ObjectUse};
use super::wait_channel::{SignalCounts, WaitChannel};
use super::{Hold, instance_of};
use crate::record::ObjectInstance;
use crate::thread::{self, Recorder, TimedNotify, cursor};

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
        if self.signals.has_waiters() {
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
