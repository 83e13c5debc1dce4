//! The waker that a probed future is polled with, which sees where its task waits and who wakes it.
//!
//! It is the executor's own waker with another vtable. The data is the same, so it needs no memory and no
//! count of its own, lives exactly as long as the real one would. `will_wake` holds between its clones.
//! Each real vtable has a twin, whose functions take a note and then call the real ones.

use std::mem::ManuallyDrop;
use std::ptr;
use std::task::{RawWaker, RawWakerVTable, Waker};

use super::poll::current_task;
use crate::memory::AtomicOptionRef;
use crate::record::TaskEvent;
use crate::site::Site;
use crate::state::task_window::{self, TaskKey};
use crate::{clock, state, thread};

/// The most kinds of waker that are watched. An executor has one or two, and `FuturesUnordered` one
/// for each type of future.
const TWINS: usize = 32;

static REAL: [AtomicOptionRef<RawWakerVTable>; TWINS] = [const { AtomicOptionRef::new() }; TWINS];

macro_rules! twins {
    ($($index:literal)*) => {
        [$(RawWakerVTable::new(clone::<$index>, wake::<$index>, wake_by_ref::<$index>, release::<$index>)),*]
    };
}

static TWIN: [RawWakerVTable; TWINS] =
    twins!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);

/// A watched stand-in for `waker`, unless that is one already or is to be left alone. It borrows the
/// real one's count, and so must be used only while that lives.
#[inline(always)]
pub(super) fn watched(waker: &Waker) -> Option<ManuallyDrop<Waker>> {
    let twin = twin_of(waker).filter(|_| state::writes_events())?;
    // SAFETY: the twin's functions do to the data what the real ones do.
    Some(ManuallyDrop::new(unsafe { Waker::new(waker.data(), twin) }))
}

#[inline(always)]
fn twin_of(waker: &Waker) -> Option<&'static RawWakerVTable> {
    match REAL[0].get() {
        _ if !may_stand_in(waker) => None,
        Some(first) if ptr::eq(first, waker.vtable()) => Some(&TWIN[0]),
        _ => find_twin(waker),
    }
}

#[inline(never)]
fn find_twin(waker: &Waker) -> Option<&'static RawWakerVTable> {
    let real = waker.vtable();
    if TWIN.as_ptr_range().contains(&ptr::from_ref(real)) {
        return None;
    }
    for (slot, twin) in REAL.iter().zip(&TWIN) {
        if slot.get().is_none() {
            slot.set_first(real);
        }
        if ptr::eq(slot.get()?, real) {
            return Some(twin);
        }
    }
    None
}

/// An executor whose tasks are statics, as embassy's are, finds a task by its waker and accepts no other
/// vtable. A waker without data names no task. Where statics cannot be told, no waker is touched.
#[inline(always)]
fn may_stand_in(waker: &Waker) -> bool {
    cfg_select! {
        linux_backend => {
            let data = waker.data().addr();
            data != 0 && !crate::os::loader::is_in_own_image(data) && !is_on_stack(waker)
        }
        _ => { _ = waker; false }
    }
}

/// Generators and some combinators wrap their task's waker for one poll, to hand data to a future further
/// in, which knows the wrapper by its vtable. Such a waker is no task of its own.
#[inline(always)]
pub(super) fn is_on_stack(waker: &Waker) -> bool {
    cfg_select! {
        linux_backend => { crate::os_thread::spare_stacks::may_be_in_callers(waker.data().addr()) }
        _ => { _ = waker; false }
    }
}

/// The real waker behind a twin's.
///
/// # Safety
/// `data` is that of a waker with the vtable `TWIN[index]`, whose count the result takes over.
#[inline(always)]
unsafe fn real(index: usize, data: *const ()) -> Waker {
    // SAFETY: a twin is handed out only once its slot is set, for good, and whoever has the waker has
    // seen that. The data belongs to that vtable.
    unsafe { Waker::new(data, REAL[index].get().unwrap_unchecked()) }
}

unsafe fn clone<const INDEX: usize>(data: *const ()) -> RawWaker {
    // SAFETY: only the twin's waker calls this, and keeps its count.
    clone_of(&ManuallyDrop::new(unsafe { real(INDEX, data) }))
}

unsafe fn wake<const INDEX: usize>(data: *const ()) {
    note_wake(data);
    // SAFETY: only the twin's waker calls this, and gives up its count.
    unsafe { real(INDEX, data) }.wake();
}

unsafe fn wake_by_ref<const INDEX: usize>(data: *const ()) {
    note_wake(data);
    // SAFETY: as for `clone`.
    ManuallyDrop::new(unsafe { real(INDEX, data) }).wake_by_ref();
}

unsafe fn release<const INDEX: usize>(data: *const ()) {
    // SAFETY: as for `wake`.
    drop(unsafe { real(INDEX, data) });
}

/// A clone may have other data and another vtable than its original.
#[inline(never)]
fn clone_of(real: &Waker) -> RawWaker {
    if task_window::is_open() && current_task() == TaskKey::of(real.data().addr()) {
        let stack = stack_of(|| {
            cfg_select! {
                intercepts => { crate::os_thread::call_stacks::site_of_await() }
                _ => { None }
            }
        });
        thread::update(&mut |recorder| {
            let node = recorder.node_at(stack);
            recorder.annotate_stretch(TaskEvent::Await(node));
        });
    }
    let clone = ManuallyDrop::new(real.clone());
    RawWaker::new(clone.data(), twin_of(&clone).unwrap_or(clone.vtable()))
}

#[inline(always)]
fn note_wake(data: *const ()) {
    if task_window::is_open() {
        trace_wake(data);
    }
}

#[inline(never)]
fn trace_wake(data: *const ()) {
    let Some(task) = TaskKey::of(data.addr()) else { return };
    let stack = stack_of(|| {
        cfg_select! {
            intercepts => { crate::os_thread::call_stacks::site_of_task_wake() }
            _ => { None }
        }
    });
    thread::update(&mut |recorder| {
        let event = TaskEvent::Wake { task: task.id(), node: recorder.node_at(stack) };
        recorder.end_stretch(clock::now_unordered(), event, false);
    });
}

/// Only a thread that is recorded has a stack whose bounds are known.
#[inline(always)]
fn stack_of(read: impl FnOnce() -> Option<&'static Site>) -> Option<&'static Site> {
    thread::block().filter(|_| !thread::is_in_recorder()).and_then(|_| read())
}
