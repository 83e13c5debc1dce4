//! The portable back end's stand-ins for the calls in `linux`: a clock and a sleep, and nothing
//! else.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::{ContextSwitches, Cycles};
use crate::Nanos;
use crate::record::{ChildProcesses, CoreSupply};

/// How long a waiting thread sleeps between two checks.
pub(crate) const POLL: Duration = Duration::from_millis(2);

/// This back end learns of a copy only through the handler that `fork` runs.
pub(crate) fn is_copy() -> bool {
    false
}

pub(crate) fn core_supply() -> CoreSupply {
    let visible_cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
    CoreSupply { visible_cores, idle: None, quota: None }
}

/// Polls, since a thread that wakes another must not take a lock.
pub(crate) fn wait_while(word: &AtomicU32, value: u32, timeout: Duration) {
    let began = Instant::now();
    while word.load(Relaxed) == value && began.elapsed() < timeout {
        std::thread::sleep(POLL);
    }
}

pub(crate) fn wake(_: &AtomicU32) {}

/// Nothing on the recording paths of this back end sets the system's error code.
pub(crate) struct KeptErrno;

pub(crate) fn keep_errno() -> KeptErrno {
    KeptErrno
}

pub(crate) fn cycles_are_stable() -> bool {
    false
}

pub(crate) fn cycles() -> Cycles {
    Cycles(0)
}

pub(crate) use cycles as cycles_unordered;

pub(crate) fn cpu_time() -> Option<Nanos> {
    None
}

pub(crate) fn context_switches() -> ContextSwitches {
    ContextSwitches::default()
}

pub(crate) fn run_delay() -> Option<Nanos> {
    None
}

pub(crate) fn own_run_delay() -> Option<Nanos> {
    None
}

pub(crate) fn kernel_tick() -> Option<Nanos> {
    None
}

pub(crate) fn private_cache_bytes() -> Option<u64> {
    None
}

pub(crate) fn is_preloaded() -> bool {
    false
}

pub(crate) fn child_processes() -> Option<ChildProcesses> {
    None
}

pub(crate) fn owner_of_lock(_function: &str, _address: u64) -> Option<i32> {
    None
}
