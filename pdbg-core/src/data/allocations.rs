//! Counts each allocation at the innermost probe, and notes who made it.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering::Relaxed};

use super::{regions, small_objects};
use crate::call_tree::{NO_SITE, NULL_NODE, Node};
#[cfg(intercepts)]
use crate::os_thread::call_stacks::site_of_allocation;
use crate::{clock, os, own_work, thread};

/// The smallest allocation that always gets a region.
const MIN_REGION_BYTES: usize = 8 << 10;
/// The smallest allocation whose call stack is always read.
const MIN_STACK_BYTES: usize = 64 << 10;

/// A node's first allocations get a region and a stack whatever their size, since shared data is
/// mostly made early and once. These limit them for a node, for the root and for the process.
const FIRST_PER_NODE: u64 = 16;
const FIRST_AT_ROOT: u64 = 256;
static FIRSTS_LEFT: AtomicU32 = AtomicU32::new(4_096);
/// How many regions of allocations are alive, by a hash of their addresses. Most frees need look no further.
static LIVE_REGIONS: [AtomicU8; 16_384] = [const { AtomicU8::new(0) }; 16_384];

static IS_INSTALLED: AtomicBool = AtomicBool::new(false);

/// Whether the program's allocations are counted.
pub(crate) fn are_counted() -> bool {
    // The allocator marks itself installed at its first call, which may not have come yet.
    own_work::run(|| drop(std::hint::black_box(Box::new(0_u8))));
    IS_INSTALLED.load(Relaxed)
}

/// The calling thread has been given `size` bytes at `start`.
#[inline(always)]
pub fn allocated(start: usize, size: usize) {
    let node = thread::cursor().get();
    if node.is(&NULL_NODE) | own_work::is_active() {
        return uncounted();
    }
    let number = node.allocations.get().wrapping_add(1);
    node.allocations.set(number);
    node.allocated_bytes.add(size as u64);
    if node.allocation_rate.is_noted(number) {
        note(start, size, node);
    }
}

#[inline(never)]
fn note(start: usize, size: usize, node: &Node) {
    let number = node.allocations.get();
    let is_new = size < MIN_REGION_BYTES
        && small_objects::mark(start as u64, size as u64, node.site.id_or_zero());
    if size >= MIN_REGION_BYTES || number <= FIRST_AT_ROOT {
        begin_region(start, size, node);
    }
    node.allocation_rate.noted(number, start as u64, is_new, clock::now_unordered);
}

#[cold]
#[inline(never)]
fn uncounted() {
    if !IS_INSTALLED.load(Relaxed) {
        IS_INSTALLED.store(true, Relaxed);
    }
}

#[inline(always)]
fn live_regions(start: usize) -> &'static AtomicU8 {
    // Large allocations begin at round addresses.
    &LIVE_REGIONS[((start >> 4) ^ (start >> 18)) % LIVE_REGIONS.len()]
}

#[cfg(not(intercepts))]
fn site_of_allocation(_is_large: bool) -> Option<&'static crate::Site> {
    None
}

#[inline(never)]
fn begin_region(start: usize, size: usize, node: &Node) {
    let is_first = (node.allocations.get() <= FIRST_PER_NODE
        || (node.parent.is_none() && node.allocations.get() <= FIRST_AT_ROOT))
        && FIRSTS_LEFT.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
    let is_kept = super::is_wanted()
        && (size >= MIN_REGION_BYTES || is_first)
        && live_regions(start).try_update(Relaxed, Relaxed, |count| count.checked_add(1)).is_ok();
    if is_kept {
        let _errno = os::keep_errno();
        let stack = (is_first || size >= MIN_STACK_BYTES)
            .then(|| site_of_allocation(size >= MIN_REGION_BYTES));
        let (bytes, probe) = (start as u64..start as u64 + size as u64, node.site.id_or_zero());
        let site = stack.flatten().unwrap_or(&NO_SITE);
        if regions::begin(bytes, site, probe.0.into(), clock::now(), None).is_none() {
            live_regions(start).fetch_sub(1, Relaxed);
        }
    }
}

/// The `size` bytes at `start` are about to be freed, or moved.
#[inline(always)]
pub fn freeing(start: usize, size: usize) {
    if live_regions(start).load(Relaxed) != 0 {
        end_region(start);
    }
    if size < MIN_REGION_BYTES {
        small_objects::clear(start as u64, size as u64);
    }
}

#[inline(never)]
fn end_region(start: usize) {
    if let Some(slot) = regions::of_allocation(start as u64) {
        regions::end(slot);
        live_regions(start).fetch_sub(1, Relaxed);
    }
}
