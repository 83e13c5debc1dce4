//! The recorder behind [pdbg](https://docs.rs/pdbg). It records facts and draws no conclusion.
//!
//! Programs depend on `pdbg`, not on this crate, whose interface changes with every release.

mod nanos;
pub mod record;

pub use nanos::Nanos;

#[cfg(feature = "recorder")]
mod clock;
#[cfg(feature = "recorder")]
mod closure;
#[cfg(feature = "recorder")]
mod collector;
#[cfg(feature = "recorder")]
mod data;
#[cfg(feature = "recorder")]
mod memory;
#[cfg(feature = "recorder")]
mod node;
#[cfg(feature = "recorder")]
mod object;
#[cfg(feature = "recorder")]
mod own_work;
#[cfg(feature = "recorder")]
mod pace;
#[cfg(feature = "recorder")]
mod platform;
#[cfg(feature = "recorder")]
mod polled;
#[cfg(feature = "recorder")]
mod probe;
#[cfg(feature = "recorder")]
mod program;
#[cfg(feature = "recorder")]
mod run;
#[cfg(feature = "recorder")]
mod site;
#[cfg(feature = "recorder")]
mod symbols;
#[cfg(feature = "recorder")]
mod thread;
#[cfg(feature = "recorder")]
mod transaction;

#[cfg(feature = "recorder")]
pub use self::{
    closure::{ItemGuard, Pulse, enter_closure, enter_item},
    collector::{Closing, Collector, Reading},
    data::{
        Watching,
        allocations::{allocated, freeing},
    },
    object::{
        BarrierMeter, Completion, Held, Hold, JoinMeter, Joining, LockMeter, SignalMeter, Spawn,
        Use,
    },
    platform::{Outlet, STDERR, is_privileged, judge_exit, note_inherited, write_stderr},
    polled::Polled,
    probe::{Guard, LoopGuard, enter, enter_loop},
    record::{ObjectKind, ProbeKind},
    run::{Callbacks, Mode, contain, is_recording, start},
    site::{ProbePlace, Site},
    symbols::Symbols,
    thread::within_wrapper,
    transaction::Attempt,
};
