//! Identifies the places that wait, wake or allocate, by their call stacks.
//!
//! Unwinding takes microseconds, so each stack is unwound once, and the stack offset of each return
//! address is kept. A later call is from the same place if the same addresses are at those offsets.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::LocalKey;

use super::spare_stacks;
use crate::memory::{Arena, List, list_node};
use crate::os::{processor, unwinder, valgrind};
use crate::site::{Place, Site};

/// Enough frames to get from the system call out of std. More would tell apart the callers of a
/// recursive function.
const MAX_FRAMES: usize = if cfg!(debug_assertions) { 24 } else { 10 };
/// Enough to get from a task's code, or from the start of a thread, to the runtime that is behind
/// it.
const MAX_DEEP_FRAMES: usize = if cfg!(debug_assertions) { 64 } else { 24 };
/// Enough to get from a waker out of a client's pool to the user's `await`.
const MAX_AWAIT_FRAMES: usize = if cfg!(debug_assertions) { 40 } else { 16 };
/// The free stack that the unwinder needs.
const UNWINDER_STACK_BYTES: usize = 32 * 1_024;

struct CallStack {
    site: Site,
    returns: &'static [u64],
    /// How far above the walk's start each return address lay.
    offsets: [u32; MAX_DEEP_FRAMES],
    older: List<CallStack>,
}
list_node!(CallStack, older);

/// The known call stacks of one kind of event.
struct CallStackTable {
    all: List<CallStack>,
    /// How many more stacks fit. Past that, new ones are not told apart.
    room: AtomicUsize,
    /// How many frames of each are kept.
    depth: usize,
    place: fn(&'static [u64]) -> Place,
    latest: &'static LocalKey<RecentStacks>,
}

/// The stacks that a thread last called from, the latest first.
type RecentStacks = Cell<[Option<&'static CallStack>; 4]>;

static WAITS: CallStackTable = CallStackTable::new(1_024, MAX_FRAMES, Place::Hidden, &LATEST_WAITS);
static WAKES: CallStackTable = CallStackTable::new(512, MAX_FRAMES, Place::Hidden, &LATEST_WAKES);
static AWAITS: CallStackTable =
    CallStackTable::new(1_024, MAX_AWAIT_FRAMES, Place::Hidden, &LATEST_AWAITS);
static TASK_WAKES: CallStackTable =
    CallStackTable::new(512, MAX_FRAMES, Place::Hidden, &LATEST_TASK_WAKES);
static DEEP_WAITS: CallStackTable =
    CallStackTable::new(128, MAX_DEEP_FRAMES, Place::Hidden, &LATEST_DEEP);
static FIRST_ALLOCATIONS: CallStackTable =
    CallStackTable::new(512, MAX_FRAMES, Place::Allocation, &LATEST_FIRST);
static ALLOCATIONS: CallStackTable =
    CallStackTable::new(256, MAX_FRAMES, Place::Allocation, &LATEST_ALLOCATIONS);
static ARENA: Arena = Arena::new();
static UNKNOWN: Site = Site::new(Place::Hidden(&[]));

impl CallStackTable {
    const fn new(
        room: usize,
        depth: usize,
        place: fn(&'static [u64]) -> Place,
        latest: &'static LocalKey<RecentStacks>,
    ) -> Self {
        Self { all: List::new(), room: AtomicUsize::new(room), depth, place, latest }
    }
}

thread_local! {
    static LATEST_WAITS: RecentStacks = const { Cell::new([None; 4]) };
    static LATEST_WAKES: RecentStacks = const { Cell::new([None; 4]) };
    static LATEST_AWAITS: RecentStacks = const { Cell::new([None; 4]) };
    static LATEST_TASK_WAKES: RecentStacks = const { Cell::new([None; 4]) };
    static LATEST_DEEP: RecentStacks = const { Cell::new([None; 4]) };
    static LATEST_FIRST: RecentStacks = const { Cell::new([None; 4]) };
    static LATEST_ALLOCATIONS: RecentStacks = const { Cell::new([None; 4]) };
}

/// The site of the place that the calling thread is about to wait from.
#[inline(always)]
pub(crate) fn site_of_wait() -> &'static Site {
    site_of_caller(&WAITS).unwrap_or(&UNKNOWN)
}

/// The site of the place that the calling thread is about to wake another from.
#[inline(always)]
pub(crate) fn site_of_wake() -> Option<&'static Site> {
    site_of_caller(&WAKES)
}

/// The site of the place where the calling thread's task gives its waker away.
#[inline(always)]
pub(crate) fn site_of_await() -> Option<&'static Site> {
    site_of_caller(&AWAITS)
}

/// The site of the place that the calling thread is about to wake a task from.
#[inline(always)]
pub(crate) fn site_of_task_wake() -> Option<&'static Site> {
    site_of_caller(&TASK_WAKES)
}

/// The site of the calls of a `function` of libc's that return to `caller`.
pub(crate) fn site_of_call(function: &'static str, caller: u64) -> &'static Site {
    /// Past this many, new callers are not told apart.
    const MAX_CALLS: usize = 256;
    struct Call {
        site: Site,
        older: List<Call>,
    }
    list_node!(Call, older);
    static CALLS: List<Call> = List::new();
    let is_it = |call: &&Call| matches!(call.site.place, Place::Call(name, at) if at == caller && name == function);
    let add = || {
        let call = Call { site: Site::new(Place::Call(function, caller)), older: List::new() };
        let call = &*CALLS.iter().nth(MAX_CALLS).is_none().then(|| ARENA.keep(call))??;
        CALLS.push(call);
        Some(call)
    };
    CALLS.iter().find(is_it).or_else(add).map_or(&UNKNOWN, |call| &call.site)
}

/// A site with more of the calling thread's stack.
#[inline(always)]
pub(crate) fn site_of_callers() -> &'static Site {
    site_of_caller(&DEEP_WAITS).unwrap_or(&UNKNOWN)
}

/// The site of the place that the calling thread has just allocated from. Large allocations have a
/// table of their own, which small ones cannot fill.
#[inline(always)]
pub(crate) fn site_of_allocation(is_large: bool) -> Option<&'static Site> {
    site_of_caller(if is_large { &ALLOCATIONS } else { &FIRST_ALLOCATIONS })
}

#[inline(never)]
fn site_of_caller(stacks: &CallStackTable) -> Option<&'static Site> {
    // The base of a coroutine's stack may hold what the unwinder would crash on.
    let Range { start, end: high } = spare_stacks::in_use_above(
        processor::own_frame().stack_pointer as usize,
        UNWINDER_STACK_BYTES,
    )?;
    let mut latest = stacks.latest.get();
    let is_here = |stack: &&CallStack| valgrind::unchecked(|| stack.lies_in(start..high));
    if let Some(first) = latest[0].filter(is_here) {
        return Some(&first.site);
    }
    let known =
        latest.into_iter().flatten().find(is_here).or_else(|| stacks.all.iter().find(is_here));
    let stack = known.or_else(|| CallStack::unwind(start..high, stacks))?;
    let position =
        latest.iter().position(|other| other.is_some_and(|other| std::ptr::eq(other, stack)));
    (0..position.unwrap_or(3)).rev().for_each(|at| latest[at + 1] = latest[at]);
    latest[0] = Some(stack);
    stacks.latest.set(latest);
    Some(&stack.site)
}

/// The return address, if that is one, at `offset` in the part of the calling thread's stack that is in use.
fn word_at(used: &Range<usize>, offset: usize) -> Option<u64> {
    let address =
        used.start.checked_add(offset).filter(|&address| address + size_of::<u64>() <= used.end)?;
    // SAFETY: the address is in the thread's own stack.
    Some(processor::without_signature(unsafe { processor::load(address) }))
}

impl CallStack {
    fn lies_in(&self, used: Range<usize>) -> bool {
        self.returns
            .iter()
            .zip(self.offsets)
            .all(|(&address, offset)| word_at(&used, offset as usize) == Some(address))
    }

    #[cold]
    #[inline(never)]
    fn unwind(used: Range<usize>, stacks: &CallStackTable) -> Option<&'static Self> {
        if stacks.room.load(Relaxed) == 0 {
            return None;
        }
        let (mut returns, mut offsets, mut len) = ([0; MAX_DEEP_FRAMES], [0; MAX_DEEP_FRAMES], 0);
        let mut callee_at = 0;
        let mut note = |address: u64, stack_pointer: usize| {
            // The return address lies in the callee's frame, and on x86-64 at its very top.
            let top = stack_pointer.min(used.end).saturating_sub(used.start);
            let frame = std::mem::replace(&mut callee_at, top)..top;
            if top == 0 {
                return true;
            }
            let is_there =
                |&offset: &usize| address != 0 && word_at(&used, offset) == Some(address);
            let offset = frame.step_by(size_of::<u64>()).rfind(is_there);
            let Some(offset) = offset.and_then(|offset| u32::try_from(offset).ok()) else {
                return false;
            };
            (returns[len], offsets[len]) = (address, offset);
            len += 1;
            // LLVM's unwinder would search all the tables for musl's frames, which have none.
            #[cfg(target_env = "musl")]
            if super::launch::is_outermost(unwinder::enclosing_function(address as _).addr() as u64)
            {
                return false;
            }
            len < stacks.depth
        };
        unwinder::walk(&mut note);
        // With a frame of varying size the offsets never match, so a known stack may be unwound
        // again.
        if let Some(known) = stacks.all.iter().find(|stack| *stack.returns == returns[..len]) {
            return Some(known);
        }
        let returns = &ARENA.keep(returns).filter(|_| len > 0)?[..len];
        let stack = ARENA.keep(Self {
            site: Site::new((stacks.place)(returns)),
            returns,
            offsets,
            older: List::new(),
        })?;
        stacks.room.update(Relaxed, Relaxed, |room| room.saturating_sub(1));
        stacks.all.push(stack);
        Some(stack)
    }
}
