//! Holds the host's other threads while the last report is made.
//!
//! Without pdbg the process would be gone by now, so they must get no further. Each is sent a signal
//! whose handler does not return: a sleep would have expired meanwhile, or a call would fail. The
//! [`watchdog`] deals with one that is held while it has a lock that the report needs.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32};
use std::time::Duration;

use super::context::{Context, SystemCall};
use super::{
    dispositions, ending, os_thread, own_thread, sampler, signal_stack, wait_while, wake, watchdog,
};
use crate::platform::unix::masks;
use crate::thread::{self, Block};

/// libc keeps this signal for itself, and lets no program block or handle it.
const SIGNAL: c_int = 32;
const FOR_EVER: Duration = Duration::from_secs(86_400);

/// The thread that is ending the process, or zero. With a thread's id, sequentially consistent: of the
/// ending thread and one that is starting, at least one sees the other.
static ENDING_THREAD: AtomicI32 = AtomicI32::new(0);
static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
/// One once the threads have been let go.
static RELEASED: AtomicU32 = AtomicU32::new(0);

/// Adds the signal to `set`, as libc would refuse to.
pub(in crate::platform) fn add_signal(set: &mut libc::sigset_t) {
    // SAFETY: a set begins with the kernel's one word.
    unsafe { *ptr::from_mut(set).cast::<u64>() |= 1 << (SIGNAL - 1) };
}

pub(super) fn unblock_signal() {
    let mut set = masks::set_of(&[]);
    add_signal(&mut set);
    masks::change(libc::SIG_UNBLOCK, Some(&set));
}

/// Makes the caller the thread that ends the process, and holds all but the collector. Returns false
/// if another thread has got there first. The caller has every signal blocked.
pub(super) fn begin() -> bool {
    let (own, collector) = (os_thread::own_id(), own_thread::collector_id());
    let is_alone = collector.is_none() && os_thread::count() == Some(1);
    // First, since a thread that sees the ending may send the signal at once.
    if !is_alone {
        install_handler();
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
            send(process, thread);
        }
    };
    // Those that would get furthest come first. The kernel's list also has those that are not recorded.
    let is_next: [fn(&Block) -> bool; 3] = [
        |block| block.os.timer.has_fired_lately(),
        |block| block.waiting_since.get() == 0,
        |_| true,
    ];
    for is_next in is_next {
        let blocks = thread::blocks().filter(|block| is_next(block));
        blocks.filter_map(|block| block.os.take_for_hold()).for_each(hold);
    }
    os_thread::for_each(hold);
    true
}

/// libc does not install a handler of this signal. So it installs one for the sampler's, which has no
/// more work, and the kernel's form of that is copied.
fn install_handler() {
    IS_INSTALLED.store(true, SeqCst);
    dispositions::install(sampler::SIGNAL, on_signal);
    let (mut action, none) = ([0_usize; 8], ptr::null_mut::<c_void>());
    // SAFETY: the buffer is larger than the kernel's struct, whose mask is one word.
    unsafe {
        let (call, mask_size) = (libc::SYS_rt_sigaction, size_of::<u64>());
        libc::syscall(call, sampler::SIGNAL, none, &raw mut action, mask_size);
        libc::syscall(call, SIGNAL, &raw const action, none, mask_size);
    }
}

/// Has `thread` run the handler. Where no more signals can be queued, the sampler's still gets through.
pub(super) fn send(process: u32, thread: i32) {
    // SAFETY: sending a signal has no preconditions.
    let send = |signal: c_int| unsafe { libc::syscall(libc::SYS_tgkill, process, thread, signal) };
    if send(SIGNAL) != 0 {
        send(sampler::SIGNAL);
    }
}

/// Takes back those that are pending for the calling thread. One would end its step before it began.
pub(super) fn discard_signals() {
    let (mut set, at_once) = (masks::set_of(&[sampler::SIGNAL]), libc::timespec::default());
    add_signal(&mut set);
    let none = ptr::null_mut::<c_void>();
    // SAFETY: the pointers outlive the call, and the kernel's set is one word.
    let take_one = || unsafe {
        libc::syscall(libc::SYS_rt_sigtimedwait, &set, none, &at_once, size_of::<u64>()) > 0
    };
    while take_one() {}
}

extern "C" fn on_signal(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    let (_errno, own) = (super::keep_errno(), os_thread::own_id());
    // SAFETY: the kernel passed it.
    let Some(context) = (unsafe { Context::new(context) }) else { return };
    let may_step = context.system_call() != SystemCall::Interrupted;
    if watchdog::is_watched(own) {
        watchdog::check(context);
    } else if own_thread::is_calling() || os_thread::is_a_collector() {
        // Ours had only just been started. Or it is that of another pdbg, in a plugin, which reports next.
    } else if own == ENDING_THREAD.load(Relaxed) {
        ending::go_on_dying(may_step);
    } else {
        stay(may_step);
    }
}

/// Holds the calling thread. This returns if the watchdog has it take a step, which only one that
/// was running `may`, or lets all go.
pub(super) fn stay(may_step: bool) {
    let keeps_time = watchdog::offer_to_keep_time();
    if may_step || keeps_time {
        watchdog::wait(may_step, keeps_time, is_released);
    } else {
        while !is_released() {
            wait_while(&RELEASED, 0, FOR_EVER);
        }
    }
}

/// Holds a thread that has begun too late to be sent the signal.
#[cfg(libc_overrides)]
pub(super) fn stay_if_begun() {
    if ENDING_THREAD.load(SeqCst) != 0 {
        masks::with_blocked(&masks::every_interruption(), || stay(false));
    }
}

pub(super) fn has_taken_samplers_signal() -> bool {
    IS_INSTALLED.load(SeqCst)
}

/// Whether another thread is ending the process, so that the caller runs only for a step.
pub(super) fn is_for_caller() -> bool {
    let ending = ENDING_THREAD.load(SeqCst);
    ending != 0 && !is_released() && ending != os_thread::own_id()
}

pub(super) fn is_released() -> bool {
    RELEASED.load(SeqCst) != 0
}

/// Lets every thread go, since the process cannot end without one of them.
pub(super) fn release() {
    RELEASED.store(1, SeqCst);
    wake(&RELEASED);
    watchdog::wake_all();
}
