//! The recording's global state, which every layer above may read, and how an error stops it.

pub(crate) mod collector;
pub(crate) mod coverage;
pub(crate) mod exit_status;
pub(crate) mod forked;
pub(crate) mod report_stage;
pub(crate) mod task_window;

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};

use crate::governor::Governor;
use crate::record::{CutShort, Unavailable};
use crate::{Nanos, os, own_work};

/// How much to record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Everything.
    Active,
    /// Counts and totals, with no thread or timer, and no signal while the program runs.
    Passive,
}

/// What to do with the recording. Each runs inside [`contain`](crate::contain), and never beside
/// another.
#[derive(Clone, Copy)]
pub struct Callbacks {
    /// Time to drain the [`Collector`](crate::Collector).
    pub tick: fn(),
    /// Time to write the files, since for this reason there may be no later chance.
    pub save: fn(CutShort),
    /// Recording is over: with the program, or early for this reason. This is called once.
    pub finish: fn(Option<CutShort>),
}

const STOPPED: u8 = 0;
const ACTIVE: u8 = 1;
const PASSIVE: u8 = 2;
static STATE: AtomicU8 = AtomicU8::new(STOPPED);

struct Run {
    callbacks: Callbacks,
    /// Why the run began without a collector's thread.
    passive: Option<Unavailable>,
}

pub(crate) static GOVERNOR: Governor = Governor::new();

static RUN: OnceLock<Run> = OnceLock::new();
/// The process that is recorded, and since when.
static PROCESS: AtomicU32 = AtomicU32::new(0);
static STARTED_AT: AtomicU64 = AtomicU64::new(0);

/// Whether this process is being recorded.
#[inline]
pub fn is_recording() -> bool {
    // Pairs with the store in `begin`, so that a thread that records sees the clock set.
    STATE.load(Acquire) != STOPPED
}

pub(crate) fn writes_events() -> bool {
    STATE.load(Relaxed) == ACTIVE
}

/// Whether this is the process that recording began in, and pdbg has not gone quiet in it. A child
/// of `vfork` or a raw `clone` has its memory, and was not told of the fork.
#[inline(never)]
pub(crate) fn is_own_process() -> bool {
    has_started() && Some(PROCESS.load(Relaxed)) == os::process_id()
}

/// Why the run is passive, if it is.
pub(crate) fn passive() -> Option<Unavailable> {
    RUN.get()?.passive
}

pub(crate) fn has_started() -> bool {
    RUN.get().is_some()
}

/// Turns recording on, runs `attach_main`, and then lets the collector's thread proceed.
pub(crate) fn begin(callbacks: Callbacks, passive: Option<Unavailable>, attach_main: fn()) {
    STATE.store(if passive.is_none() { ACTIVE } else { PASSIVE }, Release);
    if passive.is_none() {
        task_window::open();
    }
    attach_main();
    PROCESS.store(std::process::id(), Relaxed);
    RUN.get_or_init(|| Run { callbacks, passive });
}

/// Turns recording on again `now`, in a forked child.
pub(crate) fn begin_in_child(now: Nanos) {
    forked::deepen();
    PROCESS.store(std::process::id(), Relaxed);
    STARTED_AT.store(now.0, Relaxed);
    GOVERNOR.review(now);
    STATE.store(ACTIVE, Release);
    task_window::open();
}

pub(crate) fn started_at() -> Nanos {
    Nanos(STARTED_AT.load(Relaxed))
}

/// Blocks until `begin` has finished.
pub(crate) fn callbacks() -> Callbacks {
    RUN.wait().callbacks
}

pub(crate) const NO_MEMORY: &str = "there is no memory left for it";

/// The system, or pdbg's share of a limit, has no more memory. Recording ends: with a report of
/// the time until now, if there is a collector's thread to make one.
#[cold]
pub(crate) fn run_out_of_memory() {
    if !collector::note_shortage() && !own_work::is_active() {
        fail(NO_MEMORY);
    }
}

/// Stops recording for good.
pub(crate) fn stop() {
    STATE.store(STOPPED, Relaxed);
    task_window::close();
}

/// Something went wrong inside pdbg. The host runs on without it. Safe in a signal handler.
#[cold]
#[inline(never)]
pub(crate) fn fail(what: &str) {
    static IS_REPORTED: AtomicBool = AtomicBool::new(false);
    // The line comes first, since a process that is ending waits only while recording goes on.
    if is_recording() && !IS_REPORTED.swap(true, Relaxed) {
        os::write_stderr(&[b"pdbg: recording has stopped: ", what.as_bytes(), b"\n"]);
    }
    stop();
}
