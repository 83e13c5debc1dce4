//! The collector's thread: its loop, and how it pauses or leaves for the host's system calls.

use std::ffi::c_long;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

use super::stops::StopDetector;
use super::{backend, contain, last_report};
use crate::memory::lock;
use crate::os::{self, OwnThread};
use crate::own_work;
use crate::record::CutShort;
use crate::state::collector::{self, is_short_of_memory};
use crate::state::{self, is_recording, report_stage};
use crate::thread::{self, BlockStatus};

/// The time between two checks that some thread of the host's is left.
const HOST_CHECK_INTERVAL: Duration = Duration::from_millis(100);

static THREAD: Mutex<Option<OwnThread>> = Mutex::new(None);
/// Asks the thread to end. The wake-up that follows a store orders it.
static MUST_LEAVE: AtomicBool = AtomicBool::new(false);

/// One during a tick. With `PAUSES`, sequentially consistent: of the collector and a thread in
/// `between_ticks`, at least one sees the other.
static TICKING: AtomicU32 = AtomicU32::new(0);
static PAUSES: AtomicU32 = AtomicU32::new(0);

/// Starts the thread, and returns whether the system allowed that.
pub(crate) fn start() -> bool {
    spawn(&mut lock(&THREAD))
}

/// The same in a forked child, which has none of the threads that its parent had.
pub(crate) fn start_in_child() -> bool {
    PAUSES.store(0, SeqCst);
    TICKING.store(0, SeqCst);
    collector::take_pause();
    THREAD.try_lock().is_ok_and(|mut handle| spawn(&mut handle))
}

fn spawn(handle: &mut Option<OwnThread>) -> bool {
    *handle = backend::spawn_collector(collect);
    collector::set_exists(handle.is_some());
    handle.is_some()
}

fn collect() {
    backend::begin_collector();
    thread::ignore();
    let callbacks = state::callbacks();
    let (mut jitter, mut looked, mut stops) = (0, Instant::now(), StopDetector::default());
    while is_recording() && !report_stage::is_requested() && !is_short_of_memory() {
        if MUST_LEAVE.load(Relaxed) {
            return;
        }
        if looked.elapsed() >= HOST_CHECK_INTERVAL {
            if host_has_ended() {
                break;
            }
            looked = Instant::now();
        }
        // Ticks at a fixed rate could alias with the host's own timers.
        jitter = (jitter + 1_237) % 2_000;
        stops.sleep(collector::interval() - Duration::from_micros(jitter));
        TICKING.store(1, SeqCst);
        if !report_stage::is_requested() && PAUSES.load(SeqCst) == 0 {
            contain(|| {
                stops.check();
                (callbacks.tick)();
            });
        }
        TICKING.store(0, SeqCst);
        if PAUSES.load(SeqCst) != 0 {
            os::wake(&TICKING);
        }
    }
    last_report::make(is_short_of_memory().then_some(CutShort::NoMemory));
    backend::stop_sampling();
    // The exit is about to kill this thread. Under Wine it deadlocks if the thread is ending then.
    while cfg!(windows) && report_stage::is_requested() {
        std::thread::park();
    }
}

/// A process whose threads have all called `pthread_exit` would live on in the collector's.
fn host_has_ended() -> bool {
    backend::host_has_ended(thread::blocks().all(|block| block.status() == BlockStatus::Free))
}

/// Waits for the thread to end, as it does after the last report.
#[cfg(linux_backend)]
pub(crate) fn join() {
    if let Some(thread) = lock(&THREAD).take() {
        backend::join_collector(thread);
    }
}

/// Runs `call` while the collector is at rest, and so has no lock of the host's allocator and no
/// descriptor open.
#[inline(never)]
pub(crate) fn between_ticks(call: &dyn Fn() -> c_long) -> c_long {
    pause();
    let result = call();
    go_on();
    result
}

/// Keeps the collector at rest until `go_on`.
pub(crate) extern "C" fn pause() {
    /// The collector may be waiting for a lock that the caller holds.
    const MAX_PAUSE_WAIT: Duration = Duration::from_secs(1);
    PAUSES.fetch_add(1, SeqCst);
    if state::writes_events() && !own_work::is_active() && state::is_own_process() {
        let (_errno, began) = (os::keep_errno(), Instant::now());
        while TICKING.load(SeqCst) != 0
            && let Some(left) = MAX_PAUSE_WAIT.checked_sub(began.elapsed())
        {
            os::wait_while(&TICKING, 1, left);
        }
    }
}

pub(crate) extern "C" fn go_on() {
    // A forked child begins without any.
    PAUSES.update(SeqCst, SeqCst, |pauses| pauses.saturating_sub(1));
}

/// Runs `call` while the process has no thread of pdbg's. If recording goes on after it, a new
/// collector starts from the calling thread, and so has its namespaces, rights and filters. If the
/// system refuses that thread, `on_refused` is called.
#[cfg(intercepts)]
pub(crate) fn without(call: &dyn Fn() -> c_long, on_refused: fn()) -> c_long {
    let Some(_permit) = os::permit() else { return call() };
    // An ending must not stop the one thread that can bring the collector back.
    os::uninterrupted(|| {
        let errno = os::keep_errno();
        let mut handle = own_work::run(|| lock(&THREAD));
        let had_one = handle.take().is_some_and(|thread| {
            MUST_LEAVE.store(true, Relaxed);
            collector::wake();
            own_work::run(|| backend::join_collector(thread));
            MUST_LEAVE.store(false, Relaxed);
            true
        });
        drop(errno);
        let result = call();
        let _errno = os::keep_errno();
        if had_one && is_recording() {
            own_work::run(|| spawn(&mut handle));
            handle.as_ref().map_or_else(on_refused, backend::reschedule);
        }
        result
    })
}
