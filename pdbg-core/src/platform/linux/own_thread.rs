//! The collector's thread as the kernel knows it, and how any thread is set apart for own work.

use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use super::spare_stacks::{self, Stack};
use super::{hold, os_thread, signal_stack, valgrind, watchdog};
use crate::platform::unix::uninterrupted;
use crate::run::collector_thread;

/// Each of the collector's threads in turn runs on this.
static STACK: OnceLock<Option<&'static Stack>> = OnceLock::new();
/// The id of the latest. A process may end before the first has begun, and no thread has this id.
static ID: AtomicI32 = AtomicI32::new(-1);

/// How many of the host's threads are making a snapshot or a profile.
static HOSTS_IN_OWN_WORK: AtomicI32 = AtomicI32::new(0);

pub(super) fn is_any_host_in_own_work() -> bool {
    HOSTS_IN_OWN_WORK.load(SeqCst) != 0
}

pub(in crate::platform) fn give_own_stack(attributes: &mut libc::pthread_attr_t) -> bool {
    STACK.get_or_init(spare_stacks::claim_large).is_some_and(|Stack { bytes, .. }| {
        let low = ptr::with_exposed_provenance_mut(bytes.start);
        // SAFETY: the stack is never freed, and the last thread on it has been joined.
        unsafe { libc::pthread_attr_setstack(attributes, low, bytes.len()) == 0 }
    })
}

/// The caller is the collector's thread, and has just begun.
pub(in crate::platform) fn begin_own_thread() {
    if let Some(Some(stack)) = STACK.get() {
        spare_stacks::note_bounds(stack.bytes.clone());
    }
    let own = os_thread::own_id();
    if watchdog::is_watched(ID.swap(own, SeqCst)) {
        watchdog::watch(own);
    }
    hold::unblock_signal();
}

/// Whether the caller is the collector's thread, even before that has begun. Safe in a signal handler.
pub(super) fn is_calling() -> bool {
    matches!(STACK.get(), Some(Some(stack)) if stack.bytes.contains(&spare_stacks::stack_pointer()))
}

/// The collector's id, if there is one. While it is being started again, this is that of the last.
pub(super) fn collector_id() -> Option<i32> {
    collector_thread::exists().then(|| ID.load(SeqCst))
}

/// A collector that is started again has the cores and the policy of a thread that may have pinned
/// itself, or become real-time. It would take that thread's time, or get none. Each change is made only
/// where the host has made one, since a filter from before its start may forbid them.
#[cfg(intercepts)]
pub(crate) fn reschedule(thread: &crate::platform::OwnThread) {
    if super::intercept::has_filter() {
        return;
    }
    let (first, now) = (super::cpu::first_affinity(), super::cpu::affinity());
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

/// A join returns before the kernel has taken the thread off the process's list.
pub(in crate::platform) fn await_own_thread_reaped() {
    let (process, thread) = (std::process::id(), ID.load(SeqCst));
    // SAFETY: signal zero only asks whether the thread exists.
    while unsafe { libc::syscall(libc::SYS_tgkill, process, thread, 0) } == 0 {
        std::thread::sleep(std::time::Duration::from_micros(10));
    }
    // The thread leaves that list just after, under a lock that this call takes.
    crate::platform::unix::masks::is_pending(libc::SIGKILL);
}

/// Runs own work, which does not unwind: where it has room, where no signal of the host's can stop it,
/// and so that an abort in it only abandons it.
pub(crate) fn isolate(work: &mut dyn FnMut()) {
    valgrind::unchecked(|| {
        if is_calling() {
            return spare_stacks::on_large_stack(work);
        }
        uninterrupted(|| {
            let mut is_counted = false;
            spare_stacks::on_large_stack(&mut || {
                // This thread makes the last report itself. It may have come from its alternate stack.
                if watchdog::is_watched(os_thread::own_id()) {
                    signal_stack::disable();
                    hold::unblock_signal();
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
