//! The portable back end's stand-ins for the calls in `linux`: clocks and a sleep, and nothing else.

#[cfg_attr(windows, path = "windows_clock.rs")]
#[cfg_attr(not(any(unix, windows)), path = "no_clock.rs")]
mod thread_clock;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub(crate) use self::thread_clock::ThreadClock;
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

pub(crate) fn cycles_are_stable() -> bool {
    false
}

pub(crate) fn cycles() -> Cycles {
    Cycles(0)
}

pub(crate) use cycles as cycles_unordered;

/// The calling thread's CPU time.
pub(crate) fn cpu_time() -> Option<Nanos> {
    let _permit = super::permit()?;
    ThreadClock::read_own()
}

/// These systems do not say why a thread left its core.
pub(crate) fn context_switches() -> Option<ContextSwitches> {
    None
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
