//! The life of a recording: its start, its state, and how it stops when something goes wrong.

pub(crate) mod collector_thread;
pub(crate) mod last_report;

use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8};

use crate::record::{CutShort, Unavailable};
use crate::thread::{self, Block, Origin};
use crate::{clock, own_work, platform, program};

/// How much to record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Everything.
    Active,
    /// Counts and totals, with no thread or timer, and no signal while the program runs.
    Passive,
}

/// What to do with the recording. Each runs inside [`contain`], and never beside another.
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
    process: u32,
    /// Why the run began without a collector's thread.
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

/// Whether this is the process that recording began in, and pdbg has not gone quiet in it. A child
/// of `vfork` or a raw `clone` has its memory, and was not told of the fork.
pub(crate) fn is_own_process() -> bool {
    RUN.get().is_some_and(|run| Some(run.process) == platform::process_id())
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
    clock::start(mode == Mode::Active);
    platform::prepare(mode);
    let passive = match mode {
        Mode::Passive => Some(Unavailable::Passive),
        Mode::Active if collector_thread::start() => None,
        Mode::Active => Some(Unavailable::ThreadRefused),
    };
    if passive.is_none() {
        platform::take_signals();
    }
    STATE.store(if passive.is_none() { ACTIVE } else { PASSIVE }, Release);
    thread::begin(Block::claim(Origin::Main));
    RUN.get_or_init(|| Run { callbacks, process: std::process::id(), passive });
    contain(program::name);
}

/// Runs some of pdbg's own work, while recording, on a stack that has room for it. No signal stops
/// the thread meanwhile, so the work may hold a lock that the last report needs. If it panics or
/// aborts, recording stops and the host runs on.
pub fn contain<R>(work: impl FnOnce() -> R) -> Option<R> {
    if !is_recording() {
        return None;
    }
    if own_work::is_active() {
        return Some(work());
    }
    let (_permit, _errno) = (platform::permit()?, platform::keep_errno());
    let (mut work, mut result) = (Some(work), None);
    own_work::run(|| {
        platform::isolate(&mut || {
            result = work.take().and_then(|work| panic::catch_unwind(AssertUnwindSafe(work)).ok());
        });
    });
    if result.is_none() {
        fail(if collector_thread::is_short_of_memory() {
            NO_MEMORY
        } else {
            "the analysis failed"
        });
    }
    result
}

pub(crate) const NO_MEMORY: &str = "there is no memory left for it";

/// The system, or pdbg's share of a limit, has no more memory. Recording ends: with a report of
/// the time until now, if there is a collector's thread to make one.
#[cold]
pub(crate) fn run_out_of_memory() {
    if !collector_thread::note_shortage() && !own_work::is_active() {
        fail(NO_MEMORY);
    }
}

/// Ends the recording now, with its report. The caller has ended the collector's thread.
#[cfg(intercepts)]
pub(crate) fn cut_short(why: CutShort) {
    last_report::make(Some(why));
    stop();
}

/// The caller is the one thread of a forked child, which records and reports nothing.
pub(crate) fn leave_to_parent() {
    stop();
    thread::ignore();
}

/// Stops recording for good.
fn stop() {
    STATE.store(STOPPED, Relaxed);
}

/// Something went wrong inside pdbg. The host runs on without it. Safe in a signal handler.
#[cold]
pub(crate) fn fail(what: &str) {
    static SAID: AtomicBool = AtomicBool::new(false);
    // The line comes first, since a process that is ending waits only while recording goes on.
    if is_recording() && !SAID.swap(true, Relaxed) {
        platform::write_stderr(&[b"pdbg: recording has stopped: ", what.as_bytes(), b"\n"]);
    }
    stop();
}
