//! Keeps the last report, and then the exit, from waiting for ever for a held thread.
//!
//! A held thread may own a lock of the host's allocator, or the loader's. So one held thread is the
//! *timekeeper*: each millisecond it signals the *watched* thread, whose handler checks for
//! progress. While there is none, the threads that were running take turns to run for a brief
//! *step*, and are then held again. A thread that was blocked never takes a step.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicUsize};
use std::time::Duration;

use super::deadline;
use crate::os::context::SignalContext;
use crate::os::{outlet, signals, stack_switch, threads, wait_while, wake};
use crate::state::{self, report_stage};

const CHECK_INTERVAL: Duration = Duration::from_millis(1);
/// The checks without progress after which steps begin. A report's own loops are shorter.
const CHECKS_UNTIL_STUCK: u32 = 30;
/// The checks without progress, about two seconds, after which the report is given up.
const CHECKS_UNTIL_LOST: u32 = 2_000;
/// A loop that spins or sleeps for a lock keeps its stack pointer within this range.
const SAME_DEPTH_BYTES: usize = 512;
/// The length of a step: enough to finish an allocation.
const STEP_TIME: Duration = Duration::from_micros(20);

static WATCHED: AtomicI32 = AtomicI32::new(0);
static TIMEKEEPER: AtomicI32 = AtomicI32::new(0);
/// A signal is on its way. More would queue, and all find the thread in one place.
static IS_CHECK_PENDING: AtomicBool = AtomicBool::new(false);

/// What the watched thread was doing, and for how many checks. Only its handler uses these.
static LAST_PLACE: AtomicUsize = AtomicUsize::new(0);
static LAST_OPERATIONS: AtomicUsize = AtomicUsize::new(0);
static CHECKS_IN_PLACE: AtomicU32 = AtomicU32::new(0);

/// Each thread that may step has a ticket, and steps when the turn is its number.
static TICKETS: AtomicU32 = AtomicU32::new(0);
static TURN: AtomicU32 = AtomicU32::new(0);
/// The thread that has taken its turn, or zero until it has.
static STEPPING: AtomicU32 = AtomicU32::new(0);

/// One once the held threads have been let go.
static RELEASED: AtomicU32 = AtomicU32::new(0);
/// How many of the host's threads are making a snapshot or a profile.
pub(super) static HOSTS_IN_OWN_WORK: AtomicI32 = AtomicI32::new(0);

pub(crate) fn watch(thread: i32) {
    CHECKS_IN_PLACE.store(0, Relaxed);
    WATCHED.store(thread, SeqCst);
    IS_CHECK_PENDING.store(false, SeqCst);
}

pub(crate) fn is_watched(thread: i32) -> bool {
    WATCHED.load(SeqCst) == thread
}

/// Whether the calling thread is the one to keep time. The first to offer is.
fn offer_to_keep_time() -> bool {
    let own = threads::own_id();
    TIMEKEEPER.compare_exchange(0, own, SeqCst, SeqCst).err().is_none_or(|first| first == own)
}

/// Waits until `is_over`, and returns whether it is. If not, the caller must return to the host for
/// a step. One that `polls` asks each millisecond, and keeps time unless another thread does.
#[inline(never)]
pub(crate) fn wait(may_step: bool, polls: bool, is_over: fn() -> bool) -> bool {
    let (process, own) = (std::process::id(), threads::own_id());
    let ticket = may_step.then(|| TICKETS.fetch_add(1, SeqCst) + 1);
    loop {
        let turn = TURN.load(SeqCst);
        if is_over() {
            return true;
        }
        if ticket == Some(turn) {
            signals::discard_holds();
            STEPPING.store(own as u32, SeqCst);
            wake(&STEPPING);
            return false;
        }
        wait_while(&TURN, turn, if polls { CHECK_INTERVAL } else { 100 * CHECK_INTERVAL });
        let keeps_time = polls && [0, own].contains(&TIMEKEEPER.load(SeqCst));
        if keeps_time && TURN.load(SeqCst) == turn && !IS_CHECK_PENDING.swap(true, SeqCst) {
            signals::send_hold(process, WATCHED.load(SeqCst));
        }
    }
}

/// Holds the calling thread. This returns if the watchdog has it take a step, which only one that
/// was running `may`, or lets all go.
pub(crate) fn stay(may_step: bool) {
    let keeps_time = offer_to_keep_time();
    if may_step || keeps_time {
        wait(may_step, keeps_time, is_released);
    } else {
        while !is_released() {
            wait_while(&RELEASED, 0, Duration::from_secs(86_400));
        }
    }
}

/// Wakes every thread in `wait`, to test its condition again.
pub(crate) fn wake_all() {
    wake(&TURN);
}

/// Runs in the watched thread's handler.
pub(crate) fn check(context: SignalContext) {
    let operations = cfg_select! {
        own_heap => { crate::memory::heap::operations() }
        _ => { 0 }
    };
    let place = context.registers().stack_pointer() as usize;
    let has_moved = LAST_OPERATIONS.swap(operations, Relaxed) != operations
        || LAST_PLACE.load(Relaxed).abs_diff(place) > SAME_DEPTH_BYTES;
    if has_moved || outlet::is_waiting() {
        LAST_PLACE.store(place, Relaxed);
        CHECKS_IN_PLACE.store(0, Relaxed);
    }
    match CHECKS_IN_PLACE.fetch_add(1, Relaxed) {
        _ if deadline::give_up_if_late() => give_up(),
        ..CHECKS_UNTIL_STUCK => {}
        // It may be waiting for a snapshot, which ends by itself.
        CHECKS_UNTIL_LOST.. if HOSTS_IN_OWN_WORK.load(SeqCst) == 0 => give_up(),
        _ => let_one_step(),
    }
    IS_CHECK_PENDING.store(false, SeqCst);
}

fn let_one_step() {
    if TURN.load(SeqCst) == TICKETS.load(SeqCst) || is_released() {
        return;
    }
    STEPPING.store(0, SeqCst);
    TURN.fetch_add(1, SeqCst);
    wake(&TURN);
    while STEPPING.load(SeqCst) == 0 {
        wait_while(&STEPPING, 0, CHECK_INTERVAL);
    }
    wait_while(&AtomicU32::new(0), 0, STEP_TIME);
    signals::send_hold(std::process::id(), STEPPING.load(SeqCst) as i32);
}

fn give_up() {
    if !report_stage::is_over() {
        state::fail("the report needs a lock that one of the program's threads will not release");
    }
    CHECKS_IN_PLACE.store(0, Relaxed);
    stack_switch::abandon_own_work(|| IS_CHECK_PENDING.store(false, SeqCst));
    release();
}

pub(crate) fn is_released() -> bool {
    RELEASED.load(SeqCst) != 0
}

/// Lets every thread go, since the process cannot end without one of them.
fn release() {
    RELEASED.store(1, SeqCst);
    wake(&RELEASED);
    wake_all();
}
