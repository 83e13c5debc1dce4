//! Stacks of pdbg's own, each above a guard page, for when a host's thread has too little left.
//!
//! Each recorded thread has a small *side stack*, for the recorder's slow paths and for signals.
//! Reports are made on a large one.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicIsize};

use crate::memory::{Arena, List, address_space, list_node};
use crate::os::stack_switch::{self, WorkKind, stack_pointer};
use crate::os::{OWN_STACK_BYTES, permit, process, valgrind};

/// The most that a slow path of the recorder needs, unoptimised, with room for a signal's frame.
pub(crate) const RECORDER_STACK_BYTES: usize = 32 << 10;

static SIDE_STACKS: StackPool = StackPool::new(2 * RECORDER_STACK_BYTES);
static LARGE_STACKS: StackPool = StackPool::new(OWN_STACK_BYTES);

struct StackPool {
    size: usize,
    all: List<SpareStack>,
    /// It only saves the search of a list in which all are taken, so it may lag.
    free: AtomicIsize,
}

pub(crate) struct SpareStack {
    pub(crate) bytes: Range<usize>,
    is_taken: AtomicBool,
    older: List<SpareStack>,
}
list_node!(SpareStack, older);

#[derive(Clone, Copy)]
enum SideStack {
    Unclaimed,
    Idle(&'static SpareStack),
    /// A caller further up is running on it.
    InUse(&'static SpareStack),
    /// There was no memory for it, or the thread has ended.
    Gone,
}

thread_local! {
    /// The part of the thread's own stack that is known to exist. Empty if none is.
    static BOUNDS: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
    static SIDE: Cell<SideStack> = const { Cell::new(SideStack::Unclaimed) };
}

impl StackPool {
    const fn new(size: usize) -> Self {
        Self { size, all: List::new(), free: AtomicIsize::new(0) }
    }

    fn claim(&self) -> Option<&'static SpareStack> {
        // Pairs with the store in `release`.
        let is_free = |stack: &&SpareStack| {
            !stack.is_taken.load(Relaxed) && !stack.is_taken.swap(true, Acquire)
        };
        let free = (self.free.load(Relaxed) > 0).then(|| self.all.iter().find(is_free)).flatten();
        free.inspect(|_| _ = self.free.fetch_sub(1, Relaxed)).or_else(|| self.add())
    }

    fn release(&self, stack: &SpareStack) {
        stack.is_taken.store(false, Release);
        self.free.fetch_add(1, Relaxed);
    }

    fn add(&self) -> Option<&'static SpareStack> {
        static ARENA: Arena = Arena::new();
        let (_permit, page) = (permit()?, process::page_size());
        let guard = address_space::pages(page + self.size)?;
        // SAFETY: the page is new.
        let low = unsafe { address_space::make_guard(guard) }
            .then(|| guard.as_ptr().expose_provenance() + page)?;
        let (bytes, is_taken) = (low..low + self.size, AtomicBool::new(true));
        valgrind::note_stack(bytes.clone());
        let stack = ARENA.keep(SpareStack { bytes, is_taken, older: List::new() })?;
        self.all.push(stack);
        Some(stack)
    }
}

/// A stack for the collector's thread, which is never released.
pub(crate) fn claim_large() -> Option<&'static SpareStack> {
    LARGE_STACKS.claim()
}

/// Notes where the calling thread's stack lies. libc would allocate to tell that.
pub(crate) fn note_bounds(bytes: Range<usize>) {
    BOUNDS.set((bytes.start, bytes.end));
}

/// The part of the calling thread's stack that is known to exist.
pub(crate) fn bounds() -> Range<usize> {
    BOUNDS.get().0..BOUNDS.get().1
}

/// Notes the bounds of the calling thread, which the process began with.
pub(crate) fn note_bounds_of_main() {
    /// Where there is no limit, the kernel still leaves far more than this free.
    const UNLIMITED: u64 = 64 << 20;
    // The program's name is the last thing on the stack.
    let high = process::auxiliary_value(libc::AT_EXECFN);
    let size = process::limit(libc::RLIMIT_STACK as _).unwrap_or(UNLIMITED).min(UNLIMITED);
    note_bounds((high + libc::PATH_MAX as usize).saturating_sub(size as usize)..high);
}

/// The part of the thread's own stack from `address` up, if it has `room` bytes below that.
#[inline(always)]
pub(crate) fn in_use_above(address: usize, room: usize) -> Option<Range<usize>> {
    let (low, high) = BOUNDS.get();
    (low + room..high).contains(&address).then_some(address..high)
}

/// Whether `address` may be in the frame of a caller.
#[inline(always)]
pub(crate) fn may_be_in_callers(address: usize) -> bool {
    /// How much of a stack whose end is not known, such as a coroutine's, is taken to be in use.
    const UNKNOWN_DEPTH: usize = 1 << 20;
    let here = stack_pointer();
    in_use_above(here, 0).unwrap_or(here..here.saturating_add(UNKNOWN_DEPTH)).contains(&address)
}

/// The calling thread's side stack.
#[inline(never)]
pub(crate) fn side_stack() -> Option<&'static SpareStack> {
    if let SideStack::Unclaimed = SIDE.get() {
        SIDE.set(SideStack::Gone);
        SIDE.set(SideStack::Idle(SIDE_STACKS.claim()?));
    }
    match SIDE.get() {
        SideStack::Idle(stack) | SideStack::InUse(stack) => Some(stack),
        SideStack::Unclaimed | SideStack::Gone => None,
    }
}

/// The calling thread is ending, and its side stack goes to the next, if `withdraw` can stop
/// signals from using it.
pub(crate) fn release_side_stack(withdraw: fn() -> bool) {
    if let SideStack::Idle(stack) = SIDE.replace(SideStack::Gone)
        && withdraw()
    {
        SIDE_STACKS.release(stack);
    }
}

/// Runs `work`, which does not unwind, on the side stack if there is one to be had.
#[inline(never)]
pub(crate) fn on_side_stack(kind: WorkKind, work: &mut dyn FnMut()) {
    side_stack();
    let before = SIDE.get();
    let top = match before {
        // In a signal handler, the thread may be on it already.
        SideStack::Idle(stack) if !stack.bytes.contains(&stack_pointer()) => {
            SIDE.set(SideStack::InUse(stack));
            Some(stack.bytes.end)
        }
        _ => None,
    };
    // SAFETY: the stack is this thread's, and was idle.
    unsafe { stack_switch::run(kind, top, work) };
    SIDE.set(before);
}

/// Runs own work, which does not unwind, on a large enough stack. If there is none, it is not run.
pub(crate) fn on_large_stack(work: &mut dyn FnMut()) {
    if in_use_above(stack_pointer(), OWN_STACK_BYTES / 2).is_some() {
        // SAFETY: no other stack is used.
        unsafe { stack_switch::run(WorkKind::OwnWork, None, work) };
    } else if let Some(stack) = LARGE_STACKS.claim() {
        // SAFETY: the stack is claimed.
        unsafe { stack_switch::run(WorkKind::OwnWork, Some(stack.bytes.end), work) };
        LARGE_STACKS.release(stack);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::symbols::read_code;

    #[test]
    fn every_stack_lies_above_a_page_that_faults() {
        for pool in [&SIDE_STACKS, &LARGE_STACKS] {
            let low = pool.claim().unwrap().bytes.start as u64;
            let is_readable = |at: u64| !read_code(at, at..at + 1).1.is_empty();
            assert_eq!([low - 1, low].map(is_readable), [false, true]);
        }
    }
}
