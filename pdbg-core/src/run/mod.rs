//! Where pdbg's own work runs: on the collector's thread, or contained on one of the host's.

#[cfg_attr(not(linux_backend), path = "portable.rs")]
pub(crate) mod backend;
pub(crate) mod collector_thread;
pub(crate) mod last_report;
mod stops;

use std::panic::{self, AssertUnwindSafe};

use crate::{os, own_work, state};

/// Runs some of pdbg's own work, while recording, on a stack that has room for it. No signal stops
/// the thread meanwhile, so the work may hold a lock that the last report needs. If it panics or
/// aborts, recording stops and the host runs on.
pub fn contain<R>(work: impl FnOnce() -> R) -> Option<R> {
    let (mut work, mut result) = (Some(work), None);
    contain_dyn(&mut || result = work.take().map(|work| work()));
    result
}

#[inline(never)]
fn contain_dyn(work: &mut dyn FnMut()) {
    if !state::is_recording() {
        return;
    }
    if own_work::is_active() {
        return work();
    }
    let Some(_permit) = os::permit() else { return };
    let (_errno, mut has_finished) = (os::keep_errno(), false);
    own_work::run(|| {
        backend::isolate(&mut || {
            has_finished = panic::catch_unwind(AssertUnwindSafe(&mut *work)).is_ok()
        });
    });
    if !has_finished {
        let is_short = state::collector::is_short_of_memory();
        state::fail(if is_short { state::NO_MEMORY } else { "the analysis failed" });
    }
}
