//! Holds the host's other threads while the last report is made.
//!
//! Without pdbg the process would be gone by now, so they must get no further. Each is sent a
//! signal whose handler does not return: a sleep would have expired meanwhile, or a call would
//! fail. The [`watchdog`] deals with one that is held while it has a lock that the report needs.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};

use super::{own_thread, watchdog};
use crate::os::dispositions::Handler;
use crate::os::{signals, threads};
use crate::os_thread::signal_stack;
use crate::thread::{self, ThreadBlock};

/// The thread that is ending the process, or zero. With a thread's id, sequentially consistent: of
/// the ending thread and one that is starting, at least one sees the other.
static ENDING_THREAD: AtomicI32 = AtomicI32::new(0);
static IS_INSTALLED: AtomicBool = AtomicBool::new(false);

/// Makes the caller the thread that ends the process, and holds all but the collector. Returns
/// false if another thread has got there first. The caller has every signal blocked. Each thread
/// that is held runs `handler`.
pub(crate) fn begin(handler: Handler) -> bool {
    let (own, collector) = (threads::own_id(), own_thread::collector_id());
    let is_alone = collector.is_none() && threads::count() == Some(1);
    // First, since a thread that sees the ending may send the signal at once.
    if !is_alone {
        IS_INSTALLED.store(true, SeqCst);
        signals::install_hold_handler(handler);
    }
    if let Err(first) = ENDING_THREAD.compare_exchange(0, own, SeqCst, SeqCst) {
        return first == own;
    }
    watchdog::watch(collector.unwrap_or(own));
    // A collector that began just now may not have seen that.
    own_thread::collector_id().into_iter().for_each(watchdog::watch);
    if is_alone {
        return true;
    }
    let process = std::process::id();
    let hold = |thread| {
        let is_safe = thread as u32 != process || signal_stack::is_safe_on_main();
        if is_safe && thread != own && Some(thread) != own_thread::collector_id() {
            signals::send_hold(process, thread);
        }
    };
    // Running threads are held first. The kernel's list then adds those that are not recorded.
    let is_next: [fn(&ThreadBlock) -> bool; 3] = [
        |block| block.os.timer.has_fired_recently(),
        |block| block.waiting_since.get() == 0,
        |_| true,
    ];
    for is_next in is_next {
        let blocks = thread::blocks().filter(|block| is_next(block));
        blocks.filter_map(|block| block.os.take_for_hold()).for_each(hold);
    }
    threads::for_each(&hold);
    true
}

/// Holds a thread that has begun too late to be sent the signal.
pub(crate) fn stay_if_begun() {
    if has_begun() {
        crate::os::uninterrupted(|| watchdog::stay(false));
    }
}

pub(crate) fn has_begun() -> bool {
    ENDING_THREAD.load(SeqCst) != 0
}

pub(crate) fn has_taken_samplers_signal() -> bool {
    IS_INSTALLED.load(SeqCst)
}

/// Whether another thread is ending the process, so that the caller runs only for a watchdog's
/// step.
pub(crate) fn is_for_caller() -> bool {
    let ending = ENDING_THREAD.load(SeqCst);
    ending != 0 && !watchdog::is_released() && ending != threads::own_id()
}

pub(crate) fn is_ending_thread(thread: i32) -> bool {
    ENDING_THREAD.load(SeqCst) == thread
}
