//! The kernel's queue of sleepers, and the meter of waits that a signal ends.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use pdbg_core::record::{
    MIN_TRACED_ROUNDS, ObjectInstance, ObjectKind, SiteId, Thinning, WaitOutcome,
};

use super::super::thread::Thread;

#[derive(Default)]
pub(crate) struct Futex(RefCell<VecDeque<usize>>);

impl Futex {
    pub(crate) fn has_sleepers(&self) -> bool {
        !self.0.borrow().is_empty()
    }

    pub(super) async fn wait(&self, thread: Thread<'_>) {
        self.0.borrow_mut().push_back(thread.id);
        thread.block().await;
    }

    /// Makes the system call that wakes the oldest sleeper, or `all`.
    pub(super) async fn wake(&self, thread: Thread<'_>, all: bool) {
        let count = self.0.borrow().len().min(if all { usize::MAX } else { 1 });
        let woken: Vec<_> = self.0.borrow_mut().drain(..count).collect();
        thread.wake(&woken).await;
    }
}

/// A futex whose waker decides whether the wait is traced.
pub(crate) struct MeteredFutex {
    pub(crate) futex: Futex,
    pub(super) site: SiteId,
    instance: ObjectInstance,
    /// When the oldest waiter that has had no signal came. With several, it is a guess.
    first_came: Cell<u64>,
    /// How many signals there have been, and how many of those were traced.
    signals: Cell<(u32, u32)>,
    /// The waits that traced signals have ended, and that have yet to be written.
    tickets: Cell<u32>,
    /// The signals for all that have been traced in a row.
    run: Cell<u32>,
}

impl MeteredFutex {
    pub(super) fn wrapped(thread: Thread<'_>, kind: ObjectKind, label: &str) -> Self {
        Self::at(thread, thread.define(|log| log.object(kind, label, None)))
    }

    /// One that no wrapper sees, which threads wait at from this stack.
    pub(crate) fn hidden(thread: Thread<'_>, stack: &[&str]) -> Self {
        Self::at(thread, thread.define(|log| log.stack(stack)))
    }

    fn at(thread: Thread<'_>, site: SiteId) -> Self {
        let (futex, first_came, signals, tickets, run) = Default::default();
        Self {
            futex,
            site,
            instance: thread.define(|log| log.instance()),
            first_came,
            signals,
            tickets,
            run,
        }
    }

    /// Counts and times one sleep.
    pub(crate) async fn wait(&self, thread: Thread<'_>) {
        thread.record(|recorder| recorder.operate(self.site, 1));
        self.time_wait(thread, None, self.futex.wait(thread)).await;
    }

    /// Times a wait that lasts as long as `block`, which may also take the lock `relock`.
    pub(super) async fn time_wait(
        &self,
        thread: Thread<'_>,
        relock: Option<ObjectInstance>,
        block: impl Future<Output = ()>,
    ) {
        let before = self.signals.get();
        if !self.futex.has_sleepers() {
            self.first_came.set(thread.now());
        }
        thread.record(|recorder| recorder.begin_wait(self.site));
        block.await;
        let after = self.signals.get();
        let outcome = if after == before { WaitOutcome::Unsignalled } else { WaitOutcome::Woken };
        let take_ticket = || self.tickets.replace(self.tickets.get().saturating_sub(1)) > 0;
        let has_signal =
            after.1 != before.1 && (take_ticket() || after.0 - after.1 == before.0 - before.1);
        let is_traced = |took, thinning: Thinning| {
            has_signal || (after == before && took >= thinning.min_signal().0)
        };
        thread.record(|recorder| recorder.end_wait(self.instance, relock, outcome, is_traced));
    }

    /// Wakes one sleeper or `all`, if there are any.
    pub(crate) async fn signal(&self, thread: Thread<'_>, all: bool) {
        if self.futex.has_sleepers() {
            let (first_came, (signals, traced)) = (self.first_came.get(), self.signals.get());
            self.first_came.set(first_came.midpoint(thread.now()));
            let waits = if all { self.futex.0.borrow().len() as u32 } else { 1 };
            let is_in_run = all && (1..MIN_TRACED_ROUNDS).contains(&self.run.get());
            let is_traced =
                thread.record(|it| it.signal(self.instance, all, waits, first_came, is_in_run));
            self.run.set(if is_traced && all { self.run.get() + 1 } else { 0 });
            self.tickets.update(|tickets| tickets + waits * u32::from(is_traced));
            self.signals.set((signals + 1, traced + u32::from(is_traced)));
            self.futex.wake(thread, all).await;
        }
    }
}
