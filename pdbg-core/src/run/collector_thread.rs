//! The collector's thread: its loop, and the ways in which it keeps out of the host's way.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::{RUN, contain, is_recording, last_report};
use crate::platform::{self, OwnThread};
use crate::record::CutShort;
use crate::thread::{self, Status};

/// The collector looks at the threads about this often, and sooner when a ring is half full.
const TICK: Duration = Duration::from_millis(10);
/// It asks the kernel this often whether any of the host's threads is left.
const LOOK_FOR_HOST: Duration = Duration::from_millis(100);

static THREAD: Mutex<Option<OwnThread>> = Mutex::new(None);
/// The thread runs, or is about to be started again.
static EXISTS: AtomicBool = AtomicBool::new(false);

static DOORBELL: AtomicU32 = AtomicU32::new(0);
/// Reasons to ring it. The doorbell's ordering carries them.
static MUST_LEAVE: AtomicBool = AtomicBool::new(false);
static IS_SHORT_OF_MEMORY: AtomicBool = AtomicBool::new(false);

/// One during a tick. With `INTERMISSIONS`, sequentially consistent: of the collector and a thread in
/// `between_ticks`, at least one sees the other.
static TICKING: AtomicU32 = AtomicU32::new(0);
static INTERMISSIONS: AtomicU32 = AtomicU32::new(0);

fn handle() -> MutexGuard<'static, Option<OwnThread>> {
    THREAD.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts the thread, and says whether the system allowed that.
pub(super) fn start() -> bool {
    spawn(&mut handle())
}

fn spawn(handle: &mut Option<OwnThread>) -> bool {
    *handle = OwnThread::spawn(collect);
    EXISTS.store(handle.is_some(), Release);
    handle.is_some()
}

pub(crate) fn exists() -> bool {
    // Pairs with the stores, after which nobody else is left to make the last report.
    EXISTS.load(Acquire)
}

pub(crate) fn wake() {
    // Pairs with the collector's swap, after which it sees why it was woken.
    DOORBELL.store(1, Release);
    if let Some(_permit) = platform::permit() {
        platform::wake(&DOORBELL);
    }
}

/// Has the collector end the recording, and says whether there is one to do so.
pub(super) fn note_shortage() -> bool {
    if !IS_SHORT_OF_MEMORY.swap(true, Relaxed) {
        wake();
    }
    exists()
}

pub(super) fn is_short_of_memory() -> bool {
    IS_SHORT_OF_MEMORY.load(Relaxed)
}

fn collect() {
    thread::ignore();
    let callbacks = RUN.wait().callbacks;
    let (mut jitter, mut looked) = (0, Instant::now());
    while is_recording() && !last_report::is_requested() && !is_short_of_memory() {
        if MUST_LEAVE.load(Relaxed) {
            return;
        }
        if looked.elapsed() >= LOOK_FOR_HOST {
            if host_has_ended() {
                break;
            }
            looked = Instant::now();
        }
        // Ticks at a fixed rate could fall in step with the host's own.
        jitter = (jitter + 1_237) % 2_000;
        platform::wait_while(&DOORBELL, 0, TICK - Duration::from_micros(jitter));
        DOORBELL.swap(0, AcqRel);
        TICKING.store(1, SeqCst);
        if !last_report::is_requested() && INTERMISSIONS.load(SeqCst) == 0 {
            contain(callbacks.tick);
        }
        TICKING.store(0, SeqCst);
        if INTERMISSIONS.load(SeqCst) != 0 {
            platform::wake(&TICKING);
        }
    }
    last_report::make(is_short_of_memory().then_some(CutShort::NoMemory));
    platform::stop_sampling();
}

/// A process whose threads have all called `pthread_exit` would live on in the collector's.
fn host_has_ended() -> bool {
    platform::host_has_ended(thread::blocks().all(|block| block.status() == Status::Free))
}

/// Waits for the thread to end, as it does after the last report.
#[cfg(linux_backend)]
pub(crate) fn join() {
    if let Some(thread) = handle().take() {
        thread.join();
    }
}

/// Runs `call` while the collector is at rest, and so has no lock of the host's allocator and no
/// descriptor open.
#[cfg(any(libc_overrides, intercepts))]
pub(crate) fn between_ticks<R>(call: impl FnOnce() -> R) -> R {
    /// The collector may be waiting for a lock that the caller holds.
    const PATIENCE: Duration = Duration::from_secs(1);
    INTERMISSIONS.fetch_add(1, SeqCst);
    if super::writes_events() && !crate::own_work::is_active() && super::is_own_process() {
        let (_errno, began) = (platform::keep_errno(), Instant::now());
        while TICKING.load(SeqCst) != 0
            && let Some(left) = PATIENCE.checked_sub(began.elapsed())
        {
            platform::wait_while(&TICKING, 1, left);
        }
    }
    let result = call();
    INTERMISSIONS.fetch_sub(1, SeqCst);
    result
}

/// Runs `call` while the process has no thread of pdbg's. If recording goes on after it, a new
/// collector starts from the calling thread, and so has its namespaces, rights and filters.
#[cfg(intercepts)]
pub(crate) fn without<R>(call: impl FnOnce() -> R) -> R {
    use crate::own_work;

    let Some(_permit) = platform::permit() else { return call() };
    // An ending must not stop the one thread that can bring the collector back.
    platform::uninterrupted(|| {
        let errno = platform::keep_errno();
        let mut handle = own_work::run(handle);
        let had_one = handle.take().is_some_and(|thread| {
            MUST_LEAVE.store(true, Relaxed);
            wake();
            own_work::run(|| thread.join());
            MUST_LEAVE.store(false, Relaxed);
            true
        });
        drop(errno);
        let result = call();
        let _errno = platform::keep_errno();
        if had_one && is_recording() {
            own_work::run(|| spawn(&mut handle));
            handle.as_ref().map_or_else(platform::lose_collector, platform::reschedule);
        }
        result
    })
}
