//! What each host thread keeps: a [`ThreadBlock`] that the collector reads, and a private
//! [`Recorder`].

mod awaited;
mod block;
mod contention;
pub(crate) mod cpu_clock;
mod event_writer;
pub(crate) mod exit;
mod futex_streak;
mod last_holder;
mod recorder;
mod storage;
mod sync_counters;

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::compiler_fence;

pub(crate) use block::{
    BlockStatus, RawSample, SAMPLE_CAPACITY, Stamped, ThreadBlock, ThreadOrigin, blocks,
    forget_blocks,
};
pub(crate) use contention::{OpenWait, count_blocking};
pub(crate) use futex_streak::FutexStreak;
pub(crate) use last_holder::LastHolder;
pub(crate) use recorder::{HoldStart, LockRelease, PendingSignal, Recorder, TimedNotify};

use crate::call_tree::{NULL_NODE, Node};
use crate::memory::AtomicRef;
use crate::{os, os_thread, state};

/// The cursor of every thread that is not being recorded. All its probes take the slow path.
static NULL_CURSOR: AtomicRef<Node> = AtomicRef::new(&NULL_NODE);

#[expect(clippy::large_enum_variant, reason = "a box would need the global allocator")]
enum State {
    Unknown,
    Recording(ManuallyDrop<Recorder>),
    /// It has ended, is pdbg's own, or could not be given memory.
    Ignored,
}

// None of these has a destructor, so they work before `main` and after the host's own have run.
thread_local! {
    static CURSOR: Cell<&'static AtomicRef<Node>> = const { Cell::new(&NULL_CURSOR) };
    static BLOCK: Cell<Option<&'static ThreadBlock>> = const { Cell::new(None) };
    static STATE: RefCell<State> = const { RefCell::new(State::Unknown) };
}

/// Holds the calling thread's innermost probe.
#[inline(always)]
pub(crate) fn cursor() -> &'static AtomicRef<Node> {
    CURSOR.get()
}

/// The calling thread's block, while it is recorded. Safe in a signal handler.
#[inline]
pub(crate) fn block() -> Option<&'static ThreadBlock> {
    BLOCK.get()
}

/// Whether the calling thread is in a slow path. Safe in a signal handler.
pub(crate) fn is_in_recorder() -> bool {
    STATE.with(|state| state.try_borrow_mut().is_err())
}

/// Runs `work` on the calling thread's recorder, first making one if the thread is new.
///
/// It does nothing if recording is off, or if the recorder is in use further up the stack, as it
/// is when a signal handler with a probe has interrupted it.
#[inline]
pub(crate) fn record<R>(work: impl FnOnce(&mut Recorder) -> Option<R>) -> Option<R> {
    let (mut work, mut result) = (Some(work), None);
    update(&mut |recorder| result = work.take().and_then(|work| work(recorder)));
    result
}

/// [`record`] for work with no result.
#[inline(never)]
pub(crate) fn update(work: &mut dyn FnMut(&mut Recorder)) {
    record_inlined(|recorder| {
        work(recorder);
        Some(())
    });
}

/// [`record`] with no indirect call, for the paths that lie inside a measured time or run millions
/// of times a second. Each use is slow to compile.
#[inline]
pub(crate) fn record_inlined<R>(work: impl FnOnce(&mut Recorder) -> Option<R>) -> Option<R> {
    if !state::is_recording() {
        return None;
    }
    with_state(|state| {
        if let State::Unknown = state {
            attach(state, ThreadBlock::claim(ThreadOrigin::Found));
        }
        match state {
            State::Recording(recorder) => work(recorder),
            _ => None,
        }
    })
}

/// Runs `work` on a stack that has room for it. If it panics, recording stops.
///
/// This is inlined, since the way out of it counts as part of any call or hold that it begins to
/// time.
#[inline]
fn with_state<R>(work: impl FnOnce(&mut State) -> Option<R>) -> Option<R> {
    STATE.with(|state| {
        let mut state = state.try_borrow_mut().ok()?;
        // The host may be between a failed call and its reading of `errno`.
        let _errno = os::keep_errno();
        // The fences keep the borrow's flag true to the work, for a signal handler that reads it.
        compiler_fence(SeqCst);
        let result = os_thread::with_stack_room(|| {
            panic::catch_unwind(AssertUnwindSafe(|| work(&mut state))).ok()
        });
        compiler_fence(SeqCst);
        result.flatten().unwrap_or_else(|| {
            state::fail("the recorder failed");
            None
        })
    })
}

/// Records who has called the calling thread's code, which tells a runtime's threads from others.
#[inline(always)]
pub(crate) fn note_stack() {
    #[cfg(intercepts)]
    if block().is_some() {
        let site = os_thread::call_stacks::site_of_callers();
        record(|recorder| recorder.note_stack(site));
    }
}

/// Runs part of a wrapper's operation. If the real primitive waits for a moment at a lock of its
/// own, that is not reported as a hidden wait.
#[inline]
pub fn within_wrapper<R>(operation: impl FnOnce() -> R) -> R {
    struct Leave(Option<&'static ThreadBlock>);
    impl Drop for Leave {
        #[inline]
        fn drop(&mut self) {
            self.0.inspect(|block| block.wrapped.set(0));
        }
    }
    let _leave = Leave(block().inspect(|block| block.wrapped.set(1)));
    operation()
}

/// Starts to record the calling thread, in a block that was claimed for it.
pub(crate) fn begin(block: Option<&'static ThreadBlock>) {
    change_state(&mut |state| match state {
        State::Unknown if state::is_recording() => attach(state, block),
        // A probe in the global allocator has got there first.
        _ => _ = block.inspect(|block| block.set_status(BlockStatus::Free)),
    });
}

/// One instance of `with_state` for the start and the end of a thread's record.
#[inline(never)]
fn change_state(change: &mut dyn FnMut(&mut State)) -> Option<()> {
    with_state(|state| {
        change(state);
        Some(())
    })
}

#[cold]
fn attach(state: &mut State, block: Option<&'static ThreadBlock>) {
    *state = State::Ignored;
    if let Some(block) = block
        && let Some(recorder) = Recorder::new(block)
    {
        *state = State::Recording(ManuallyDrop::new(recorder));
        point_at(Some(block));
        exit::watch();
    }
}

/// The calling thread is ending.
fn end() {
    change_state(&mut |state| {
        point_at(None);
        if let State::Recording(recorder) = std::mem::replace(state, State::Ignored)
            && state::is_recording()
        {
            ManuallyDrop::into_inner(recorder).end();
        }
    });
}

/// Records nothing more of the calling thread, not even its end.
pub(crate) fn ignore() {
    point_at(None);
    STATE.with(|state| _ = state.try_borrow_mut().map(|mut state| *state = State::Ignored));
}

/// In a forked child, has the calling thread begin a new record at its next probe. Returns false if it
/// was in the recorder. Safe in a signal handler.
pub(crate) fn start_afresh() -> bool {
    // The probes that are open now will be left outside any record.
    let open = cursor().get().path().filter(|node| node.parent.is_some());
    open.for_each(|node| node.site.suspendable.store(true, Relaxed));
    point_at(None);
    STATE.with(|state| state.try_borrow_mut().map(|mut state| *state = State::Unknown).is_ok())
}

/// Runs `work` as if on a new thread that the collector never sees, to find out what probes cost.
pub(crate) fn dry_run<R>(work: impl FnOnce() -> R) -> Option<R> {
    let recorder = Recorder::for_dry_run()?;
    let (dry_block, block) = (recorder.block, block());
    let mut state = State::Recording(ManuallyDrop::new(recorder));
    let mut swap = || change_state(&mut |current| std::mem::swap(current, &mut state));
    swap()?;
    point_at(None);
    CURSOR.set(&dry_block.cursor);
    let result = work();
    swap();
    point_at(block);
    Some(result)
}

fn point_at(block: Option<&'static ThreadBlock>) {
    BLOCK.set(block);
    CURSOR.set(block.map_or(&NULL_CURSOR, |block| &block.cursor));
}
