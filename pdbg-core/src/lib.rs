//! The recorder behind [pdbg](https://docs.rs/pdbg). It records facts and draws no conclusion.
//!
//! Programs depend on `pdbg`, not on this crate, whose interface changes with every release.

// Only the fullest back end uses everything, and so only that build can tell what is unused.
#![cfg_attr(not(own_heap), allow(dead_code, unused_imports, unused_macros))]

pub mod a64;
pub mod governor;
mod nanos;
pub mod record;

pub use nanos::Nanos;

// First, for its macro.
#[cfg(all(feature = "recorder", windows, target_env = "gnu"))]
#[macro_use]
mod locals;

#[cfg(feature = "recorder")]
mod allocation_rate;
#[cfg(feature = "recorder")]
mod attempt;
#[cfg(feature = "recorder")]
mod call_tree;
#[cfg(feature = "recorder")]
mod clock;
#[cfg(feature = "recorder")]
mod closure;
#[cfg(feature = "recorder")]
mod collector;
#[cfg(feature = "recorder")]
mod data;
#[cfg(feature = "recorder")]
#[cfg_attr(not(linux_backend), path = "ending/portable/mod.rs")]
mod ending;
#[cfg(feature = "recorder")]
mod errno;
#[cfg(all(feature = "recorder", intercepts))]
mod intercept;
#[cfg(feature = "recorder")]
mod memory;
#[cfg(feature = "recorder")]
mod meter;
#[cfg(feature = "recorder")]
mod os;
#[cfg(feature = "recorder")]
#[cfg_attr(not(linux_backend), path = "os_thread/portable.rs")]
mod os_thread;
#[cfg(all(feature = "recorder", any(libc_overrides, intercepts)))]
mod overrides;
#[cfg(feature = "recorder")]
mod own_work;
#[cfg(feature = "recorder")]
mod probe;
#[cfg(feature = "recorder")]
mod program;
#[cfg(feature = "recorder")]
mod run;
#[cfg(feature = "recorder")]
mod site;
#[cfg(feature = "recorder")]
mod sort;
#[cfg(all(feature = "recorder", linux_backend))]
mod stacks;
#[cfg(feature = "recorder")]
mod start;
#[cfg(feature = "recorder")]
mod state;
#[cfg(feature = "recorder")]
mod symbols;
#[cfg(feature = "recorder")]
mod task;
#[cfg(feature = "recorder")]
mod thread;
#[cfg(feature = "recorder")]
mod trace_rate;
#[cfg(feature = "recorder")]
mod transaction;

#[cfg(all(feature = "preload", linux_backend))]
pub use self::os::loader::claim_preloaded_process;
#[cfg(feature = "recorder")]
pub use self::{
    attempt::Attempt,
    closure::{ClosureRate, ItemGuard, enter_closure, enter_item},
    collector::{ClockReading, Collector, FinalRecords},
    data::{
        Watching,
        allocations::{allocated, freeing},
    },
    meter::{
        BarrierMeter, Completion, DetachedHold, Hold, JoinMeter, JoinWait, LockMeter, ObjectUse,
        SignalMeter, Spawn,
    },
    os::{Outlet, STDERR, is_privileged, note_inherited, write_stderr},
    probe::{Guard, LoopGuard, enter, enter_loop},
    record::{ObjectKind, ProbeKind},
    run::contain,
    site::{ProbePlace, Site, SpanPlace},
    start::{judge_exit, start},
    state::{Callbacks, Mode, forked::depth as fork_depth, is_recording},
    symbols::Symbols,
    task::{Polled, SpanCall, SpanEntry, WholeCall, label_request},
    thread::within_wrapper,
};
