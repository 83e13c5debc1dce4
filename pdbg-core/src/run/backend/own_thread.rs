//! The collector's thread as the kernel knows it, and the isolation of own work on any thread.

use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use super::watchdog::{self, HOSTS_IN_OWN_WORK};
use crate::memory::AtomicOptionRef;
use crate::os::stack_switch::stack_pointer;
use crate::os::{OwnThread, cpu, process, signals, threads, uninterrupted, valgrind};
use crate::os_thread::signal_stack;
use crate::os_thread::spare_stacks::{self, SpareStack};
use crate::state::{collector, coverage};

/// The collector's stack, which each restart reuses.
static STACK: AtomicOptionRef<SpareStack> = AtomicOptionRef::new();
/// The id of the latest collector thread. It is -1, which no thread has, until the first has begun.
static ID: AtomicI32 = AtomicI32::new(-1);

pub(crate) fn spawn_collector(work: fn()) -> Option<OwnThread> {
    let stack = STACK.get().or_else(spare_stacks::claim_large)?;
    STACK.set(stack);
    // SAFETY: the stack is never freed, and the last thread on it has been joined.
    unsafe { OwnThread::spawn(work, Some(stack.bytes.clone())) }
}

/// The caller is the collector's thread, and has just begun.
pub(crate) fn begin_collector() {
    if let Some(stack) = STACK.get() {
        spare_stacks::note_bounds(stack.bytes.clone());
    }
    let own = threads::own_id();
    if watchdog::is_watched(ID.swap(own, SeqCst)) {
        watchdog::watch(own);
    }
    signals::unblock_hold();
}

/// Whether the caller is the collector's thread, even before that has begun. Safe in a signal
/// handler.
pub(crate) fn is_calling() -> bool {
    STACK.get().is_some_and(|stack| stack.bytes.contains(&stack_pointer()))
}

/// The collector's id, if there is one. While it is being started again, this is that of the last.
pub(crate) fn collector_id() -> Option<i32> {
    collector::exists().then(|| ID.load(SeqCst))
}

/// A collector that is started again has the cores and the policy of a thread that may have pinned
/// itself, or become real-time. It would take that thread's time, or get none. Each change is made
/// only where the host has made one, since a filter from before its start may forbid them.
pub(crate) fn reschedule(thread: &OwnThread) {
    if process::has_filter() {
        return;
    }
    let (first, now) = (cpu::first_affinity(), cpu::affinity());
    // SAFETY: the thread has not been joined, and the structs are plain data of the sizes given.
    unsafe {
        if !libc::CPU_EQUAL(first, &now) {
            libc::pthread_setaffinity_np(thread.0, size_of_val(first), first);
        }
        let policy = libc::syscall(libc::SYS_sched_getscheduler, 0) as i32;
        if [libc::SCHED_FIFO, libc::SCHED_RR].contains(&policy) {
            libc::pthread_setschedparam(thread.0, libc::SCHED_OTHER, &std::mem::zeroed());
        }
    }
}

/// Waits until the thread has ended, and the kernel no longer counts it.
pub(crate) fn join_collector(thread: OwnThread) {
    thread.join();
    threads::wait_until_gone(ID.load(SeqCst));
}

/// Whether the main thread and all the host's others have ended, which leaves only the caller.
pub(crate) fn host_has_ended(no_recorded_thread: bool) -> bool {
    if no_recorded_thread && coverage::why_no_thread_starts().is_none() {
        return true;
    }
    // Some threads are not recorded, and one that ends by a raw system call runs no destructor.
    // The main thread counts until the process ends.
    threads::count().map_or(no_recorded_thread, |count| count <= 2 && threads::has_main_ended())
}

/// Runs own work, which does not unwind, on a large stack and with the host's signals blocked. An
/// abort in it only abandons the work.
pub(crate) fn isolate(work: &mut dyn FnMut()) {
    valgrind::unchecked(|| {
        if is_calling() {
            return spare_stacks::on_large_stack(work);
        }
        uninterrupted(|| {
            let mut is_counted = false;
            spare_stacks::on_large_stack(&mut || {
                // This thread makes the last report itself. It may have come from its alternate
                // stack.
                if watchdog::is_watched(threads::own_id()) {
                    signal_stack::disable();
                    signals::unblock_hold();
                } else {
                    is_counted = true;
                    HOSTS_IN_OWN_WORK.fetch_add(1, SeqCst);
                }
                work();
            });
            HOSTS_IN_OWN_WORK.fetch_sub(is_counted.into(), SeqCst);
        });
    });
}
