//! Entering and leaving a probe: a few inlined loads and stores, with a cold twin for the rest.

use crate::node::{Key, NOWHERE, Node};
use crate::site::Site;
use crate::thread::{self, cursor};
use crate::{clock, platform, run};

/// Leaves its probe when dropped. That may happen out of order, or on another thread.
#[must_use]
pub struct Guard {
    node: &'static Node,
    /// Where to go back to. `None` sends the drop down the slow path: the call is being timed, or
    /// was not recorded at all.
    back: Option<&'static Node>,
}

impl Guard {
    pub(crate) fn new(node: &'static Node, back: Option<&'static Node>) -> Self {
        Self { node, back }
    }

    pub(crate) fn unrecorded() -> Self {
        Self::new(&NOWHERE, None)
    }
}

/// Counts a call of `site`, and makes it the thread's current probe.
#[inline(always)]
pub fn enter(site: &'static Site) -> Guard {
    let cursor = cursor();
    let from = cursor.get();
    match from.count_quickly(Key::call(site.id_or_zero())) {
        Some(node) => {
            cursor.set(node);
            Guard { node, back: Some(from) }
        }
        None => enter_slow(site),
    }
}

#[cold]
#[inline(never)]
fn enter_slow(site: &'static Site) -> Guard {
    if !run::is_recording() {
        return Guard::unrecorded();
    }
    // Who polls a future tells whether it has a worker to block. It seldom changes.
    if site.is_async() && thread::record(|recorder| Some(recorder.wants_poller())) == Some(true) {
        platform::note_stack();
    }
    enter_as(site, Key::call(site.id()))
}

#[inline]
pub(crate) fn enter_as(site: &'static Site, key: Key) -> Guard {
    let cursor = cursor();
    let from = cursor.get();
    if let Some(node) = from.find(key)
        && node.count_if_untriggered()
    {
        cursor.set(node);
        return Guard::new(node, Some(from));
    }
    thread::record(|recorder| recorder.enter(site, key)).unwrap_or_else(Guard::unrecorded)
}

impl Drop for Guard {
    #[inline(always)]
    fn drop(&mut self) {
        let cursor = cursor();
        match self.back {
            Some(back) if cursor.get().is(self.node) => cursor.set(back),
            _ if self.node.is(&NOWHERE) => {}
            // By value, so that the guard can live in registers.
            back => leave_slow(self.node, back),
        }
    }
}

#[cold]
#[inline(never)]
fn leave_slow(node: &'static Node, back: Option<&'static Node>) {
    // Before anything else, which would count as part of the call.
    let now = clock::now();
    thread::record(|recorder| {
        recorder.leave(node, back, now);
        Some(())
    });
}

/// The guard of a loop. It counts iterations in a register and publishes them when dropped, so
/// that the loop's body has no store that could keep it from vectorising.
#[must_use]
pub struct LoopGuard {
    guard: Guard,
    iterations: u64,
}

/// Like [`enter`], for a loop.
#[inline(always)]
pub fn enter_loop(site: &'static Site) -> LoopGuard {
    LoopGuard { guard: enter(site), iterations: 0 }
}

impl LoopGuard {
    /// Counts an iteration.
    #[inline(always)]
    pub fn iterate(&mut self) {
        self.iterations = self.iterations.wrapping_add(1);
    }
}

impl Drop for LoopGuard {
    #[inline(always)]
    fn drop(&mut self) {
        let node = self.guard.node;
        if self.guard.back.is_some() && cursor().get().is(node) {
            node.iterations.add(self.iterations);
        } else {
            publish_slow(node, self.iterations);
        }
    }
}

#[cold]
#[inline(never)]
fn publish_slow(node: &'static Node, iterations: u64) {
    if !node.is(&NOWHERE) {
        thread::record(|recorder| {
            recorder.own(node)?.iterations.add(iterations);
            Some(())
        });
    }
}
