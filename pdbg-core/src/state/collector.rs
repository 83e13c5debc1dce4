//! How other threads reach the collector's: whether it exists, and how to wake it.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::Duration;

use crate::{Nanos, os};

/// The thread runs, or is about to be started again.
static EXISTS: AtomicBool = AtomicBool::new(false);
/// The futex that the thread sleeps on: one while a wake-up is pending.
static WAKE_UP: AtomicU32 = AtomicU32::new(0);
/// The wake-up that follows a store orders it.
static IS_SHORT_OF_MEMORY: AtomicBool = AtomicBool::new(false);

pub(crate) fn set_exists(exists: bool) {
    EXISTS.store(exists, Release);
}

/// Sleeps on the collector's thread, until it is woken or for `timeout`.
pub(crate) fn sleep(timeout: Duration) {
    os::wait_while(&WAKE_UP, 0, timeout);
    WAKE_UP.swap(0, AcqRel);
}

pub(crate) fn exists() -> bool {
    // Pairs with the stores, after which nobody else is left to make the last report.
    EXISTS.load(Acquire)
}

#[inline(never)]
pub(crate) fn wake() {
    // Pairs with the collector's swap, after which it sees why it was woken. A plain store would hide
    // an earlier caller's reason.
    WAKE_UP.swap(1, Release);
    if let Some(_permit) = os::permit() {
        os::wake(&WAKE_UP);
    }
}

/// Has the collector end the recording, and returns whether there is one to do so.
pub(super) fn note_shortage() -> bool {
    if !IS_SHORT_OF_MEMORY.swap(true, Relaxed) {
        wake();
    }
    exists()
}

pub(crate) fn is_short_of_memory() -> bool {
    IS_SHORT_OF_MEMORY.load(Relaxed)
}

/// How often the collector ticks, unless it is woken because a ring is half full.
#[derive(Clone, Copy)]
pub(crate) enum Pace {
    Usual = 10,
    /// Each tick takes a core from the host, or has too many threads to see their brief sleeps.
    Slow = 40,
    /// None of very many threads has written anything.
    Resting = 160,
}

/// In milliseconds. Only the collector's thread uses it.
static INTERVAL: AtomicU64 = AtomicU64::new(Pace::Usual as u64);

pub(crate) fn set_pace(pace: Pace) {
    INTERVAL.store(pace as u64, Relaxed);
}

pub(crate) fn interval() -> Duration {
    Duration::from_millis(INTERVAL.load(Relaxed))
}

/// The start and the end of a time in which the process was stopped, until it has been recorded.
static PAUSE: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

pub(crate) fn note_pause(pause: Range<Nanos>) {
    PAUSE[0].store(pause.start.0, Relaxed);
    // Pairs with the swap in `take_pause`, which then sees the start.
    PAUSE[1].store(pause.end.0, Release);
}

pub(crate) fn take_pause() -> Option<Range<Nanos>> {
    let end = PAUSE[1].swap(0, Acquire);
    (end != 0).then(|| Nanos(PAUSE[0].load(Relaxed))..Nanos(end))
}
