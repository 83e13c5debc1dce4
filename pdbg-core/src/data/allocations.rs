//! Counts each allocation at the innermost probe, and notes who made it.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{granules, regions};
use crate::node::{NO_SITE, NOWHERE};
use crate::record::SiteId;
use crate::{clock, platform, thread};

/// From this size on, an allocation is a region.
const LARGE: usize = 8 << 10;
/// From this size on, it is worth a look at the stack.
const WORTH_A_STACK: usize = 64 << 10;

static IS_INSTALLED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The thread is doing pdbg's work, such as making a report.
    static IS_OWN_WORK: Cell<bool> = const { Cell::new(false) };
}

/// Whether the program's allocations are counted.
pub(crate) fn are_counted() -> bool {
    // In a program that has yet to allocate, this is the first.
    as_own_work(|| drop(std::hint::black_box(Box::new(0_u8))));
    IS_INSTALLED.load(Relaxed)
}

/// Runs `work`, and counts none of its allocations as the host's.
pub(crate) fn as_own_work<R>(work: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_OWN_WORK.set(self.0);
        }
    }
    let _restore = Restore(IS_OWN_WORK.replace(true));
    work()
}

/// The calling thread has been given `size` bytes at `start`.
#[inline(always)]
pub fn allocated(start: usize, size: usize) {
    let node = thread::cursor().get();
    if node.is(&NOWHERE) | IS_OWN_WORK.get() {
        return uncounted();
    }
    node.allocations.add(1);
    node.allocated_bytes.add(size as u64);
    if size < LARGE {
        granules::mark(start as u64, size as u64, node.site.id_or_zero());
    } else {
        allocated_large(start as u64, size, node.site.id_or_zero());
    }
}

#[cold]
#[inline(never)]
fn uncounted() {
    if !IS_INSTALLED.load(Relaxed) {
        IS_INSTALLED.store(true, Relaxed);
    }
}

#[inline(never)]
fn allocated_large(start: u64, size: usize, probe: SiteId) {
    if super::is_wanted() {
        let _errno = platform::keep_errno();
        let stack = (size >= WORTH_A_STACK).then(platform::site_of_allocation).flatten();
        let bytes = start..start.saturating_add(size as u64);
        regions::begin(bytes, stack.unwrap_or(&NO_SITE), probe.0.into(), clock::now(), None);
    }
}

/// The `size` bytes at `start` are about to be freed, or moved.
#[inline(always)]
pub fn freeing(start: usize, size: usize) {
    if size < LARGE { granules::clear(start as u64, size as u64) } else { freeing_large(start) }
}

#[inline(never)]
fn freeing_large(start: usize) {
    if let Some(slot) = regions::of_allocation(start as u64) {
        regions::end(slot);
    }
}
