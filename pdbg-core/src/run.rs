//! The life of a recording: its start, the collector's thread, and each way that it can end.

use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32};
use std::time::{Duration, Instant};

use crate::data::allocations;
use crate::record::Unavailable;
use crate::thread::{self, Block, Origin, Status};
use crate::{clock, platform};

/// The collector looks at the threads about this often, and sooner when a ring is half full.
const TICK: Duration = Duration::from_millis(10);

/// It asks the kernel this often whether any of the host's threads is left.
const LOOK_FOR_HOST: Duration = Duration::from_millis(100);

/// How much to record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Everything.
    Active,
    /// Counts and totals, with no thread, timer or signal.
    Passive,
}

/// What to do with the recording. Both run on the collector's thread, if there is one.
#[derive(Clone, Copy)]
pub struct Callbacks {
    /// Time to drain the [`Collector`](crate::Collector).
    pub tick: fn(),
    /// The program is ending. This is called once.
    pub finish: fn(),
}

const STOPPED: u8 = 0;
const ACTIVE: u8 = 1;
const PASSIVE: u8 = 2;
static STATE: AtomicU8 = AtomicU8::new(STOPPED);

const RUNNING: u32 = 0;
const ENDING: u32 = 1;
const ENDED: u32 = 2;
/// A release store pairs with the acquire load of whoever waits for the next stage.
static STAGE: AtomicU32 = AtomicU32::new(RUNNING);
static DOORBELL: AtomicU32 = AtomicU32::new(0);

/// One during a tick. With `FORKING`, sequentially consistent: of the collector and a thread that
/// forks, at least one sees the other.
static TICKING: AtomicU32 = AtomicU32::new(0);
static FORKING: AtomicU32 = AtomicU32::new(0);

struct Run {
    callbacks: Callbacks,
    process: u32,
    /// Why there is no collector's thread.
    passive: Option<Unavailable>,
}

static RUN: OnceLock<Run> = OnceLock::new();

/// Whether this process is being recorded.
#[inline]
pub fn is_recording() -> bool {
    // Pairs with the store in `start`, so that a thread that records sees the clock set.
    STATE.load(Acquire) != STOPPED
}

pub(crate) fn writes_events() -> bool {
    STATE.load(Relaxed) == ACTIVE
}

/// Whether this is the process that recording began in. A child of `vfork` or a raw `clone` has
/// its memory, and was not told of the fork.
pub(crate) fn is_own_process() -> bool {
    RUN.get().is_some_and(|run| run.process == std::process::id())
}

/// Why the run is passive, if it is.
pub(crate) fn passive() -> Option<Unavailable> {
    RUN.get()?.passive
}

/// Starts recording, with the caller as the main thread. A second call does nothing.
pub fn start(mode: Mode, callbacks: Callbacks) {
    if RUN.get().is_some() {
        return;
    }
    let _errno = platform::keep_errno();
    crate::program::name();
    clock::start(mode == Mode::Active);
    platform::prepare(mode);
    let passive = match mode {
        Mode::Passive => Some(Unavailable::Passive),
        Mode::Active if platform::spawn_own_thread(collect) => None,
        Mode::Active => Some(Unavailable::ThreadRefused),
    };
    if passive.is_none() {
        platform::take_signals();
    }
    STATE.store(if passive.is_none() { ACTIVE } else { PASSIVE }, Release);
    thread::begin(Block::claim(Origin::Main));
    RUN.get_or_init(|| Run { callbacks, process: std::process::id(), passive });
}

/// The collector's thread.
fn collect() {
    thread::ignore();
    let callbacks = RUN.wait().callbacks;
    let (mut jitter, mut looked) = (0, Instant::now());
    while STAGE.load(Acquire) == RUNNING && is_recording() {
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
        if STAGE.load(Acquire) == RUNNING && FORKING.load(SeqCst) == 0 {
            contain(callbacks.tick);
        }
        TICKING.store(0, SeqCst);
        if FORKING.load(SeqCst) != 0 {
            platform::wake(&TICKING);
        }
    }
    conclude();
    platform::stop_sampling();
}

/// Runs `fork` while the collector is at rest. It could otherwise hold a lock of the host's
/// allocator, which a host with one thread has every right to use in the child.
#[cfg(libc_overrides)]
pub(crate) fn between_ticks<R>(fork: impl FnOnce() -> R) -> R {
    /// The collector may be waiting for a lock that the caller holds.
    const PATIENCE: Duration = Duration::from_secs(1);
    FORKING.fetch_add(1, SeqCst);
    if writes_events() {
        let _errno = platform::keep_errno();
        wait_until(&TICKING, PATIENCE, |ticking| ticking == 0);
    }
    let result = fork();
    FORKING.fetch_sub(1, SeqCst);
    result
}

/// Waits until `word` has a value that is `wanted`, but no longer than `patience`.
fn wait_until(word: &AtomicU32, patience: Duration, wanted: impl Fn(u32) -> bool) {
    let began = Instant::now();
    while let value = word.load(SeqCst)
        && !wanted(value)
        && let Some(left) = patience.checked_sub(began.elapsed())
    {
        platform::wait_while(word, value, left);
    }
}

/// A process whose threads have all called `pthread_exit` would live on in the collector's.
fn host_has_ended() -> bool {
    platform::host_has_ended(thread::blocks().all(|block| block.status() == Status::Free))
}

extern "C" fn conclude() {
    contain(RUN.wait().callbacks.finish);
    STAGE.store(ENDED, Release);
    platform::wake(&STAGE);
}

/// Runs some of pdbg's own work, while recording. If it panics, recording stops.
pub fn contain<R>(work: impl FnOnce() -> R) -> Option<R> {
    let work = || allocations::as_own_work(work);
    let result = is_recording().then(|| panic::catch_unwind(AssertUnwindSafe(work)))?;
    result.inspect_err(|_| fail("the analysis failed")).ok()
}

pub(crate) fn wake_collector() {
    // Pairs with the collector's swap, after which it sees why it was woken.
    DOORBELL.store(1, Release);
    platform::wake(&DOORBELL);
}

/// The process is ending: has the report made, and waits for it no longer than `patience`.
/// While there is a collector's thread, this is safe in a signal handler.
pub(crate) fn end(patience: Duration) {
    let Some(run) = RUN.get().filter(|_| is_own_process()) else { return };
    let first = STAGE.compare_exchange(RUNNING, ENDING, AcqRel, Acquire).is_ok();
    if first && run.passive.is_some() {
        // Or the report's own allocations would count as calls of a probed allocator.
        thread::ignore();
        return platform::on_own_stack(conclude);
    }
    wake_collector();
    wait_until(&STAGE, patience, |stage| stage == ENDED || !is_recording());
}

/// The caller is the one thread of a forked child, which records and reports nothing.
pub(crate) fn leave_to_parent() {
    stop();
    thread::ignore();
}

/// Stops recording for good, and says whether it was going on.
fn stop() -> bool {
    STATE.swap(STOPPED, Relaxed) != STOPPED
}

/// Something went wrong inside pdbg. The host runs on without it.
#[cold]
pub(crate) fn fail(what: &str) {
    if stop() {
        platform::write_stderr(&[b"pdbg: recording has stopped: ", what.as_bytes(), b"\n"]);
    }
}
