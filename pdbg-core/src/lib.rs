//! The recorder behind [pdbg](https://docs.rs/pdbg). It records facts and draws no conclusion.
//!
//! Programs depend on `pdbg`, not on this crate, whose interface changes with every release.

mod nanos;
pub mod record;

pub use nanos::Nanos;

cfg_select! {
    feature = "recorder" => {
        mod clock;
        mod collector;
        mod memory;
        mod node;
        mod object;
        mod pace;
        mod platform;
        mod polled;
        mod probe;
        mod run;
        mod site;
        mod thread;

        pub use collector::{Closing, Collector, Reading};
        pub use object::{BarrierMeter, Completion, Held, Hold, JoinMeter, Joining, LockMeter, SignalMeter, Spawn, Use};
        pub use platform::{frames_at, stderr_is_terminal, write_stderr};
        pub use polled::Polled;
        pub use probe::{Guard, LoopGuard, enter, enter_loop};
        pub use record::{ObjectKind, ProbeKind};
        pub use run::{Callbacks, Mode, contain, is_recording, start};
        pub use site::{ProbePlace, Site};
        pub use thread::within_wrapper;
    }
    _ => {}
}
