//! Entering a probe from a closure that is written in its code. That adds time, but no call.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::thread::LocalKey;

use crate::call_tree::{NodeKey, ReturnPoint};
use crate::probe::{Guard, enter_as};
use crate::record::{ClosureKind, TINY_CLOSURE};
use crate::site::Site;
use crate::thread::cursor;
use crate::{Nanos, clock, state};

/// The calls over which a closure's rate is measured.
const REVIEW_CALLS: u32 = 1_024;

/// Enters `site`, unless that is the current probe already.
#[inline(always)]
pub fn enter_closure(site: &'static Site, kind: ClosureKind) -> Guard {
    let cursor = cursor();
    let from = cursor.get();
    let back = match from.count_fast(NodeKey::closure(site.id_or_zero(), kind)) {
        Some(node) => {
            cursor.set(node);
            ReturnPoint::to(from)
        }
        None if kind != ClosureKind::Blocking && from.is_of(site) => ReturnPoint::UNRECORDED,
        None => enter_slow(site, kind),
    };
    Guard::new(site, back)
}

#[cold]
#[inline(never)]
fn enter_slow(site: &'static Site, kind: ClosureKind) -> ReturnPoint {
    if !state::is_recording() {
        return ReturnPoint::UNRECORDED;
    }
    enter_as(site, NodeKey::closure(site.id(), kind))
}

/// How often one thread runs one closure.
#[derive(Default)]
pub struct ClosureRate {
    is_tiny: Cell<bool>,
    calls: Cell<u32>,
    reviewed_at: Cell<Nanos>,
}

impl ClosureRate {
    /// The rate of a closure that has not run.
    pub const fn new() -> Self {
        Self { is_tiny: Cell::new(false), calls: Cell::new(0), reviewed_at: Cell::new(Nanos::ZERO) }
    }

    fn count_call(&self) {
        self.calls.set(self.calls.get().wrapping_add(1));
        if self.calls.get().is_multiple_of(REVIEW_CALLS) {
            let is_tiny = || {
                let now = clock::now();
                now - self.reviewed_at.replace(now) < TINY_CLOSURE.times(REVIEW_CALLS.into())
            };
            self.is_tiny.set(!state::is_recording() || is_tiny());
        }
    }
}

/// The guard of a closure that may be run for each of millions of items.
#[must_use]
pub struct ItemGuard(Option<ManuallyDrop<Guard>>);

/// Like [`enter_closure`], until the closure proves tiny on this thread. Then it does nothing.
///
/// All that is inlined is the test of a plain flag, and calls that cannot unwind. So the compiler
/// can take the test out of the loop around the closure, and vectorise the copy that has no calls.
#[inline(always)]
pub fn enter_item(
    rate: &'static LocalKey<ClosureRate>,
    site: &'static Site,
    kind: ClosureKind,
) -> ItemGuard {
    #[inline(never)]
    #[expect(improper_ctypes_definitions, reason = "only Rust calls it")]
    extern "C" fn enter(
        rate: &'static LocalKey<ClosureRate>,
        site: &'static Site,
        kind: ClosureKind,
    ) -> Guard {
        rate.with(ClosureRate::count_call);
        enter_closure(site, kind)
    }
    // As `locals` says, a look at a thread-local clears the last error there.
    #[cfg(all(windows, target_env = "gnu"))]
    let _errno = crate::errno::keep_errno();
    if rate.with(|rate| rate.is_tiny.get()) {
        return ItemGuard(None);
    }
    ItemGuard(Some(ManuallyDrop::new(enter(rate, site, kind))))
}

impl Drop for ItemGuard {
    #[inline(always)]
    fn drop(&mut self) {
        #[inline(never)]
        #[expect(improper_ctypes_definitions, reason = "only Rust calls it")]
        extern "C" fn leave(_guard: Guard) {}
        if let Some(guard) = self.0.take() {
            leave(ManuallyDrop::into_inner(guard));
        }
    }
}
