//! The meter of a lock. An acquisition that nobody contends counts itself and reads no clock.

use std::mem::ManuallyDrop;
use std::num::NonZero;
use std::panic::Location;

use super::origin::{Origin, Use};
use super::queue::{Queue, Queued};
use super::{Stamp, instance_of};
use crate::data::{self, Extent};
use crate::node::{Key, NOWHERE, Node};
use crate::record::{Instance, ObjectKind, Outcome, SiteId};
use crate::thread::{self, Recorder, cursor};
use crate::{Nanos, clock, run};

/// A wait this long is traced even if no long hold was, to place it in its thread's path.
const LONG_WAIT: Nanos = Nanos::millis(1);

/// Counts a lock's acquisitions, and times its waits and holds.
pub struct LockMeter {
    origin: Origin,
    queue: Queue,
    /// When the queue of waiters last stopped being empty.
    first_came: Stamp,
}

/// A lock is held. Drop this just before releasing it, while the lock is sure to exist.
pub struct Hold<'a> {
    meter: &'a LockMeter,
    node: &'static Node,
    since: Option<NonZero<u64>>,
}

/// A [`Hold`] apart from its lock, for a guard that cannot borrow the meter.
#[derive(Clone, Copy)]
pub struct Held {
    node: &'static Node,
    since: Option<NonZero<u64>>,
}

impl Held {
    /// A hold whose beginning the meter did not see.
    pub const UNSEEN: Self = Self { node: &NOWHERE, since: None };
}

impl LockMeter {
    /// The meter of a lock that the caller is creating.
    #[track_caller]
    pub const fn new(label: Option<&'static str>) -> Self {
        Self { origin: Origin::here(label), queue: Queue::new(), first_came: Stamp::new() }
    }

    /// Settles the lock's site, after which it no longer matters what `Use` the meter is given.
    #[inline(always)]
    pub fn identify(&self, used: Use) {
        if self.origin.key() == Key::call(SiteId(0)) {
            self.identify_slow(used);
        }
    }

    #[cold]
    #[inline(never)]
    fn identify_slow(&self, used: Use) {
        thread::record(|_| self.origin.site(used));
    }

    /// The hold that `held` was [detached](Hold::detach) from.
    #[inline(always)]
    pub fn attach(&self, Held { node, since }: Held) -> Hold<'_> {
        Hold { meter: self, node, since }
    }

    /// The lock has just been taken, without a wait.
    #[inline(always)]
    pub fn acquired(&self, used: Use) -> Hold<'_> {
        let (node, since) = if self.queue.get().is_empty()
            && let Some(node) = cursor().get().count_quickly(self.origin.key())
        {
            (node, None)
        } else {
            // In parts, which go in registers. Whole, it would be stored on the fast path too.
            self.acquired_slow(used.kind, used.content, used.location, used.whole)
        };
        Hold { meter: self, node, since }
    }

    #[cold]
    #[inline(never)]
    fn acquired_slow(
        &self,
        kind: ObjectKind,
        content: fn() -> &'static str,
        location: &'static Location<'static>,
        whole: Extent,
    ) -> (&'static Node, Option<NonZero<u64>>) {
        let used = Use { kind, content, location, whole };
        let Some(site) = run::is_recording().then(|| self.origin.site(used)).flatten() else {
            return (&NOWHERE, None);
        };
        let (key, queue) = (Key::call(site.id()), self.queue.get());
        // A new lock, or one that shares its slot with another, needs no more than the look-up.
        match cursor()
            .get()
            .find(key)
            .filter(|node| queue.is_empty() && node.count_if_untriggered())
        {
            Some(node) => (node, None),
            None => begin_hold(|recorder| recorder.acquire(site, key, queue.waiters() > 0)),
        }
    }

    /// Waits for the lock by calling `block`, which returns once it has the lock. Follow it with
    /// [`acquired`](Self::acquired).
    #[inline(always)]
    pub fn wait<R>(&self, used: Use, block: impl FnOnce() -> R) -> R {
        self.wait_at_most(used, || (block(), false))
    }

    /// The same for a `block` that may give up, and also says whether it did.
    #[inline(always)]
    pub fn wait_at_most<R>(&self, used: Use, block: impl FnOnce() -> (R, bool)) -> R {
        let wait = self.begin_wait(used.kind, used.content, used.location, used.whole);
        let (result, timed_out) = block();
        // No panic gets out of the recorder, and with no drop to prepare for, a guard stays in registers.
        let result = ManuallyDrop::new(result);
        if let Some(wait) = wait {
            self.end_wait(wait, if timed_out { Outcome::TimedOut } else { Outcome::Woken });
        }
        ManuallyDrop::into_inner(result)
    }

    #[cold]
    #[inline(never)]
    fn begin_wait(
        &self,
        kind: ObjectKind,
        content: fn() -> &'static str,
        location: &'static Location<'static>,
        whole: Extent,
    ) -> Option<(thread::Wait, Queued)> {
        let used = Use { kind, content, location, whole };
        let wait = thread::record(|recorder| recorder.begin_wait(self.origin.site(used)?))?;
        if self.queue.get().waiters() == 0 {
            self.first_came.set(wait.since);
        }
        Some((wait, self.queue.add_waiter()))
    }

    #[cold]
    #[inline(never)]
    fn end_wait(&self, (wait, before): (thread::Wait, Queued), outcome: Outcome) {
        // Brief holds have no events, so a trace of a wait behind only those would add nothing.
        let has_culprit = self.queue.remove_waiter().had_long_hold_since(before);
        thread::record(|recorder| {
            recorder.end_wait(wait, self.instance(), None, outcome, |took| {
                has_culprit || took >= LONG_WAIT
            });
            Some(())
        });
    }

    fn instance(&self) -> Instance {
        instance_of(self)
    }

    #[cold]
    #[inline(never)]
    fn released_slow(&self, node: &'static Node, since: Option<NonZero<u64>>) {
        // First, since all else would count as part of the hold.
        let held = since.map(|at| Nanos(at.get())..clock::now());
        if let Some(held) = &held {
            data::sighted(node.site, self.origin.address(), held.end);
        }
        let queue = self.queue.get();
        let first_came = |now| self.first_came.get(now);
        let (waiters, sleepers) = (queue.waiters(), queue.has_sleepers());
        let release = |recorder: &mut Recorder| {
            recorder.release(node, self.instance(), held, waiters, first_came, sleepers)
        };
        if thread::record(release) == Some(true) {
            self.queue.note_long_hold();
        }
    }
}

fn begin_hold(
    acquire: impl FnOnce(&mut Recorder) -> Option<(&'static Node, Option<Nanos>)>,
) -> (&'static Node, Option<NonZero<u64>>) {
    let (node, since) = thread::record(acquire).unwrap_or((&NOWHERE, None));
    (node, since.and_then(|at| NonZero::new(at.0)))
}

impl Hold<'_> {
    /// Lets the hold go on without a borrow. To end it, [`attach`](LockMeter::attach) it again.
    #[inline(always)]
    pub fn detach(self) -> Held {
        let hold = ManuallyDrop::new(self);
        Held { node: hold.node, since: hold.since }
    }

    /// Runs `bump`, which hands the lock to any thread that waits and then takes it back.
    #[must_use]
    #[inline]
    pub fn step_aside(self, used: Use, bump: impl FnOnce()) -> Self {
        if self.meter.queue.get().waiters() == 0 {
            bump();
            return self;
        }
        self.interrupt(|meter| meter.wait(used, bump)).0
    }

    /// Ends this hold and begins another, as a writer does that is about to become a reader.
    #[must_use]
    pub fn downgrade(self) -> Self {
        self.interrupt(|_| ()).0
    }

    /// Ends this hold, runs `sleep` at a condvar, and begins another once that has the lock back.
    pub(super) fn while_asleep<R>(self, sleep: impl FnOnce(Instance) -> R) -> (Self, R) {
        self.interrupt(|meter| meter.queue.as_sleeper(|| sleep(meter.instance())))
    }

    /// The second hold is no acquisition, so that the count does not depend on how often a
    /// condvar's wait woke.
    fn interrupt<R>(self, meanwhile: impl FnOnce(&LockMeter) -> R) -> (Self, R) {
        let (meter, held) = (self.meter, self.node);
        drop(self);
        let result = meanwhile(meter);
        // A thread that has just been woken may be in the way of those that were woken with it.
        let others_wait = !meter.queue.get().is_empty();
        let (node, since) = begin_hold(|recorder| {
            let site = (!held.is(&NOWHERE)).then_some(held.site)?;
            recorder.acquire(site, Key::resumption(site.id()), others_wait)
        });
        (Self { meter, node, since }, result)
    }
}

impl Drop for Hold<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.since.is_some() | !self.meter.queue.get().is_empty() {
            self.meter.released_slow(self.node, self.since);
        }
    }
}
