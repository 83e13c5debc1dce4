//! Entering and leaving a probe: a few inlined loads and stores, with a cold twin for the rest.

use crate::call_tree::{Node, NodeKey, ReturnPoint};
use crate::site::Site;
use crate::thread::{self, cursor};
use crate::{clock, state};

/// Leaves its probe when dropped. That may happen out of order, or on another thread.
///
/// The site is a constant to the compiler, so a call keeps only `back` in its frame.
#[must_use]
pub struct Guard {
    site: &'static Site,
    back: ReturnPoint,
}

impl Guard {
    #[inline(always)]
    pub(crate) fn new(site: &'static Site, back: ReturnPoint) -> Self {
        Self { site, back }
    }

    /// The caller's node and the guard's own, if that is the current one and is not being timed.
    #[inline(always)]
    fn nodes(&self) -> Option<(&'static Node, &'static Node)> {
        let (caller, node) = (self.back.0?, cursor().get());
        (node.is_of(self.site) && caller.has_cached(node)).then_some((caller, node))
    }

    /// Leaves the call, which is known to have entered `node`. This is quick for a resumption too.
    #[inline]
    pub(crate) fn leave(self, node: &'static Node) {
        if let Some(caller) = self.back.0
            && self.back.is_recorded()
            && cursor().get().is(node)
        {
            cursor().set(caller);
            std::mem::forget(self);
        }
    }
}

/// Counts a call of `site`, and makes it the thread's current probe.
#[inline(always)]
pub fn enter(site: &'static Site) -> Guard {
    let cursor = cursor();
    let from = cursor.get();
    let back = match from.count_fast(NodeKey::call(site.id_or_zero())) {
        Some(node) => {
            cursor.set(node);
            ReturnPoint::to(from)
        }
        None => enter_slow(site),
    };
    Guard { site, back }
}

#[cold]
#[inline(never)]
fn enter_slow(site: &'static Site) -> ReturnPoint {
    if !state::is_recording() {
        state::forked::resume_together(state::is_recording);
        if !state::is_recording() {
            return ReturnPoint::UNRECORDED;
        }
    }
    // The poller's stack tells whether the future runs on a runtime's worker. It seldom changes.
    if site.execution().is_async
        && thread::record(|recorder| Some(recorder.wants_poll_stack())) == Some(true)
    {
        thread::note_stack();
    }
    enter_as(site, NodeKey::call(site.id()))
}

#[inline]
pub(crate) fn enter_as(site: &'static Site, key: NodeKey) -> ReturnPoint {
    let cursor = cursor();
    let from = cursor.get();
    if let Some(node) = from.find(key)
        && node.count_if_untriggered()
    {
        cursor.set(node);
        return ReturnPoint::to(from);
    }
    thread::record_inlined(|recorder| recorder.enter(site, key)).unwrap_or(ReturnPoint::UNRECORDED)
}

impl Drop for Guard {
    #[inline(always)]
    fn drop(&mut self) {
        let cursor = cursor();
        if let Some((caller, _)) = self.nodes() {
            return cursor.set(caller);
        }
        std::hint::cold_path();
        if self.back.is_recorded() {
            // By value, so that the guard can live in a register.
            leave_slow(self.site, self.back);
        }
    }
}

#[cold]
#[inline(never)]
fn leave_slow(site: &'static Site, back: ReturnPoint) {
    // The fast path also fails when a sibling has only evicted the node from the cache.
    if back.0.is_some()
        && let current = cursor().get()
        && let Some(caller) = back.caller_of(current).filter(|_| current.is_of(site))
    {
        return cursor().set(caller);
    }
    // Before anything else, which would count as part of the call.
    let now = clock::now();
    thread::record_inlined(|recorder| {
        recorder.leave(site, back, now);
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
        if let Some((_, node)) = self.guard.nodes() {
            node.iterations.add(self.iterations);
        } else if self.guard.back.is_recorded() {
            publish_slow(self.guard.site, self.iterations);
        }
    }
}

#[cold]
#[inline(never)]
fn publish_slow(site: &'static Site, iterations: u64) {
    thread::record(|recorder| {
        recorder.node_of(site)?.iterations.add(iterations);
        Some(())
    });
}
