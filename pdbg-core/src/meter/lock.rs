//! The meter of a lock. An acquisition that nobody contends counts itself and reads no clock.

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::panic::Location;

use super::origin::{ObjectOrigin, ObjectUse};
use super::wait_queue::{QueueState, WaitQueue};
use super::{ShortTime, instance_of};
use crate::call_tree::{NULL_NODE, Node, NodeKey};
use crate::record::{ObjectInstance, ObjectKind, SiteId, WaitOutcome};
use crate::site::{ByteRange, Site};
use crate::state::GOVERNOR;
use crate::thread::{self, HoldStart, LockRelease, Recorder, cursor};
use crate::{Nanos, clock, data, state};

/// The shortest wait that is traced even if no long hold was, to place it in its thread's path.
const MIN_TRACED_WAIT: Nanos = Nanos::millis(1);

/// Counts a lock's acquisitions, and times its waits and holds.
pub struct LockMeter {
    origin: ObjectOrigin,
    queue: WaitQueue,
    /// When the queue of waiters last stopped being empty.
    first_wait_at: ShortTime,
}

/// A lock is held. Drop this just before releasing it, while the lock is sure to exist.
pub struct Hold<'a> {
    meter: &'a LockMeter,
    node: &'static Node,
    bits: HoldBits,
}

/// A [`Hold`] apart from its lock, for a guard that cannot borrow the meter.
#[derive(Clone, Copy)]
pub struct DetachedHold {
    node: &'static Node,
    bits: HoldBits,
}

/// A hold's start time, if that was read, and its flags. It fits in a register.
#[derive(Clone, Copy)]
struct HoldBits(u64);

impl HoldBits {
    const NONE: Self = Self(0);
    const CHANGED: u64 = 1;
    const TRIED: u64 = 2;
    /// It is one of the sample that is timed.
    const TIMED: u64 = 4;
    const FLAGS: u32 = 3;

    fn new(since: Option<Nanos>) -> Self {
        Self(since.unwrap_or_default().0 << Self::FLAGS)
    }

    #[inline(always)]
    fn since(self) -> Option<Nanos> {
        (self.0 >= 1 << Self::FLAGS).then_some(Nanos(self.0 >> Self::FLAGS))
    }

    fn has(self, flag: u64) -> bool {
        self.0 & flag != 0
    }
}

impl DetachedHold {
    /// A hold whose beginning the meter did not see.
    pub const UNSEEN: Self = Self { node: &NULL_NODE, bits: HoldBits::NONE };

    /// The guard is being dereferenced mutably.
    #[inline(always)]
    pub fn note_change(&mut self) {
        self.bits.0 |= HoldBits::CHANGED;
    }
}

impl LockMeter {
    /// The meter of a lock around a `T`, which the caller is creating.
    #[track_caller]
    pub const fn new<T>(label: Option<&'static str>) -> Self {
        Self {
            origin: ObjectOrigin::guarding::<T>(label),
            queue: WaitQueue::new(),
            first_wait_at: ShortTime::new(),
        }
    }

    /// Determines the lock's site. After this, the meter ignores the `ObjectUse` that it is given.
    #[inline(always)]
    pub fn identify(&self, used: ObjectUse) {
        if self.origin.key() == NodeKey::call(SiteId(0)) {
            self.identify_slow(used);
        }
    }

    #[cold]
    #[inline(never)]
    fn identify_slow(&self, used: ObjectUse) {
        thread::record(|_| self.origin.site(used));
    }

    /// The hold that `held` was [detached](Hold::detach) from.
    #[inline(always)]
    pub fn attach(&self, DetachedHold { node, bits }: DetachedHold) -> Hold<'_> {
        Hold { meter: self, node, bits }
    }

    /// The lock has just been taken, without a wait.
    #[inline(always)]
    pub fn acquired(&self, used: ObjectUse) -> Hold<'_> {
        let (node, bits) = if self.queue.get().is_empty()
            && let Some(node) = cursor().get().count_fast(self.origin.key())
        {
            node.held.set(self.address());
            (node, HoldBits::NONE)
        } else {
            // Passed as separate fields, which go in registers. As a struct it would be stored on
            // the fast path too.
            self.acquired_slow(used.kind, used.content, used.location, used.whole)
        };
        Hold { meter: self, node, bits }
    }

    /// Like `acquired`, after a `try_lock`.
    #[inline(always)]
    pub fn acquired_by_trying(&self, used: ObjectUse) -> Hold<'_> {
        let mut hold = self.acquired(used);
        hold.bits.0 |= HoldBits::TRIED;
        hold
    }

    /// A `try_lock` has failed.
    #[inline(always)]
    pub fn refused(&self, used: ObjectUse) {
        self.refused_slow(used.kind, used.content, used.location, used.whole);
    }

    #[cold]
    #[inline(never)]
    fn refused_slow(
        &self,
        kind: ObjectKind,
        content: fn() -> &'static str,
        location: &'static Location<'static>,
        whole: ByteRange,
    ) {
        let used = ObjectUse { kind, content, location, whole };
        let refuse = |recorder: &mut Recorder| recorder.refused(self.origin.site(used)?, location);
        if thread::record(refuse).is_some() {
            self.origin.last_holder.set_refused(true);
        }
    }

    #[cold]
    #[inline(never)]
    fn acquired_slow(
        &self,
        kind: ObjectKind,
        content: fn() -> &'static str,
        location: &'static Location<'static>,
        whole: ByteRange,
    ) -> (&'static Node, HoldBits) {
        let used = ObjectUse { kind, content, location, whole };
        let Some(site) = state::is_recording().then(|| self.origin.site(used)).flatten() else {
            return (&NULL_NODE, HoldBits::NONE);
        };
        self.begin_hold(site, NodeKey::call(site.id()), self.queue.get().waiters() > 0)
    }

    /// Waits for the lock by calling `block`, which returns once it has the lock. Follow it with
    /// [`acquired`](Self::acquired).
    #[inline(always)]
    pub fn wait<R>(&self, used: ObjectUse, block: impl FnOnce() -> R) -> R {
        self.time_wait(used, true, || (block(), false))
    }

    /// Like `wait`, for a `block` that may time out, and also returns whether it did.
    #[inline(always)]
    pub fn wait_at_most<R>(&self, used: ObjectUse, block: impl FnOnce() -> (R, bool)) -> R {
        self.time_wait(used, false, block)
    }

    #[inline(always)]
    fn time_wait<R>(
        &self,
        used: ObjectUse,
        is_untimed: bool,
        block: impl FnOnce() -> (R, bool),
    ) -> R {
        let wait = self.begin_wait(used.kind, used.content, used.location, used.whole);
        wait.inspect(|(wait, _)| wait.awaited().set_untimed(is_untimed));
        let (result, timed_out) = block();
        // The recorder never panics, and with no drop on unwinding, the guard stays in registers.
        let result = ManuallyDrop::new(result);
        if let Some(wait) = wait {
            self.end_wait(wait, if timed_out { WaitOutcome::TimedOut } else { WaitOutcome::Woken });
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
        whole: ByteRange,
    ) -> Option<(thread::OpenWait, QueueState)> {
        let used = ObjectUse { kind, content, location, whole };
        let wait = thread::record(|recorder| recorder.begin_wait(self.origin.site(used)?))?;
        wait.awaited().set_address(self.address());
        wait.awaited().line.set(location);
        if self.queue.get().waiters() == 0 {
            self.first_wait_at.set(wait.since);
        }
        Some((wait, self.queue.add_waiter()))
    }

    #[cold]
    #[inline(never)]
    fn end_wait(&self, (wait, before): (thread::OpenWait, QueueState), outcome: WaitOutcome) {
        // Brief holds have no events, so a trace of a wait behind only those would add nothing.
        let has_culprit = self.queue.remove_waiter().had_long_hold_since(before);
        let now = clock::now_unordered();
        if has_culprit || now - wait.since >= MIN_TRACED_WAIT.times(GOVERNOR.thinning().of_waits())
        {
            thread::update(&mut |it| it.end_wait(wait, now, self.instance(), None, outcome));
        } else {
            wait.end_untraced(now);
        }
    }

    #[inline(always)]
    fn address(&self) -> u64 {
        std::ptr::from_ref(self).addr() as u64
    }

    fn instance(&self) -> ObjectInstance {
        instance_of(self)
    }

    #[cold]
    #[inline(never)]
    fn released_slow(&self, node: &'static Node, bits: HoldBits) {
        // The clock is read first, since all that follows would count as part of the hold.
        let timed_until = bits.has(HoldBits::TIMED).then(clock::now);
        let (queue, since) = (self.queue.get(), bits.since());
        let Some(block) = thread::block().filter(|_| state::is_recording()) else { return };
        // A condvar's waiters will want the lock back, once they have been notified.
        let notified_at = Some(block.notified_at.time()).filter(|&at| at != Nanos::ZERO);
        let mut in_the_way = since.or(notified_at).filter(|_| queue.has_sleepers());
        if node.is(&NULL_NODE) || (timed_until.or(in_the_way).is_none() && queue.waiters() == 0) {
            return;
        }
        let now = timed_until.unwrap_or_else(clock::now_unordered);
        if queue.waiters() > 0 {
            let from = self.first_wait_at.get(now).max(since.unwrap_or_default());
            thread::count_blocking(node, now - from, queue.waiters(), bits.has(HoldBits::CHANGED));
            in_the_way = Some(in_the_way.map_or(from, |other| other.min(from)));
        }
        let is_long = in_the_way.is_some_and(|from| now - from >= GOVERNOR.thinning().min_hold());
        if is_long || timed_until.is_some() {
            self.record_release(node, bits, since.or(in_the_way).unwrap_or(now)..now, is_long);
        }
    }

    #[inline(never)]
    fn record_release(
        &self,
        node: &'static Node,
        bits: HoldBits,
        held: Range<Nanos>,
        is_long: bool,
    ) {
        data::note_seen_locked(node.site, self.origin.address(), held.end);
        let releasing = LockRelease {
            instance: self.instance(),
            last_holder: &self.origin.last_holder,
            changed: bits.has(HoldBits::CHANGED),
            tried: bits.has(HoldBits::TRIED),
        };
        let kind = (bits.has(HoldBits::TIMED), is_long);
        if thread::record(|it| Some(it.release(node, releasing, held, kind))) == Some(true)
            && is_long
        {
            self.queue.note_long_hold();
        }
    }

    /// Counts a hold, and reads the clock if it is a sample or `others_wait`.
    fn begin_hold(
        &self,
        site: &'static Site,
        key: NodeKey,
        others_wait: bool,
    ) -> (&'static Node, HoldBits) {
        thread::block().inspect(|block| block.notified_at.set(0));
        let counted = cursor().get().find(key).filter(|node| node.count_if_untriggered());
        let start = match counted {
            Some(node) => Some(HoldStart { node, timed_at: None }),
            None => thread::record_inlined(|recorder| recorder.acquire(site, key, others_wait)),
        };
        start.iter().for_each(|start| start.node.held.set(self.address()));
        match start {
            Some(HoldStart { node, timed_at: Some(at) }) => {
                self.origin.last_holder.set_refused(false);
                (node, HoldBits(HoldBits::new(Some(at)).0 | HoldBits::TIMED))
            }
            Some(HoldStart { node, .. }) => {
                (node, HoldBits::new(others_wait.then(clock::now_unordered)))
            }
            None => (&NULL_NODE, HoldBits::NONE),
        }
    }
}

impl Hold<'_> {
    /// The guard is being dereferenced mutably.
    #[inline(always)]
    pub fn note_change(&mut self) {
        self.bits.0 |= HoldBits::CHANGED;
    }

    /// Whether the hold began when a wait at a condvar ended.
    pub(super) fn is_resumed(&self) -> bool {
        self.node.key.is_resumption()
    }

    /// Lets the hold go on without a borrow. To end it, [`attach`](LockMeter::attach) it again.
    #[inline(always)]
    pub fn detach(self) -> DetachedHold {
        let hold = ManuallyDrop::new(self);
        DetachedHold { node: hold.node, bits: hold.bits }
    }

    /// Runs `bump`, which hands the lock to any thread that waits and then takes it back.
    #[must_use]
    #[inline]
    pub fn bump_lock(self, used: ObjectUse, bump: impl FnOnce()) -> Self {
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
    pub(super) fn while_asleep<R>(self, sleep: impl FnOnce(ObjectInstance) -> R) -> (Self, R) {
        self.interrupt(|meter| meter.queue.as_sleeper(|| sleep(meter.instance())))
    }

    /// Ends the hold, runs `meanwhile`, and begins another. That one is not counted as an
    /// acquisition, so that the count does not depend on how often a condvar's wait woke.
    fn interrupt<R>(self, meanwhile: impl FnOnce(&LockMeter) -> R) -> (Self, R) {
        let (meter, held) = (self.meter, self.node);
        drop(self);
        let result = meanwhile(meter);
        // A thread that has just been woken may block those that were woken with it.
        let others_wait = !meter.queue.get().is_empty();
        let (node, bits) = if held.is(&NULL_NODE) || !state::is_recording() {
            (&NULL_NODE, HoldBits::NONE)
        } else {
            meter.begin_hold(held.site, NodeKey::resumption(held.site.id()), others_wait)
        };
        (Self { meter, node, bits }, result)
    }
}

impl Drop for Hold<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // All threads that are not recorded share that node.
        if !self.node.is(&NULL_NODE) {
            self.node.held.set(0);
        }
        if self.bits.since().is_some() | !self.meter.queue.get().is_empty() {
            self.meter.released_slow(self.node, self.bits);
        }
    }
}
