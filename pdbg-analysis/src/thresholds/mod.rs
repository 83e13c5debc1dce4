//! Every number that decides a figure or a diagnosis, with its unit and its reason.
//!
//! A `_SHARE` is a fraction of a whole, a `_RATIO` compares two figures of one unit, and `_NS`,
//! `_BYTES`, `_CORES` and `_TICKS` are units. The rest are counts, or [`Nanos`]. What depends on the
//! machine is read from the run, in [`Machine`]. Bounds that only limit memory are in [`limits`].

mod findings;
mod limits;
mod memory;
mod tasks;
mod time;
mod waits;

use pdbg_core::Nanos;
use pdbg_core::record::ProcessInfo;

pub use self::{findings::*, limits::*, memory::*, tasks::*, time::*, waits::*};

/// A part this small cannot change a conclusion about its whole.
pub const NEGLIGIBLE_SHARE: f64 = 0.1;
/// A part this large is too large to be chance, though it need not be the largest.
pub const SUBSTANTIAL_SHARE: f64 = 0.25;
/// A part this large may be spoken of as the whole: it is three times all the rest.
pub const DOMINANT_SHARE: f64 = 0.75;

/// Whether `part` is more than half of `whole`. This is what "mostly" means in a report.
pub fn is_most(part: f64, whole: f64) -> bool {
    2.0 * part > whole
}

/// The properties of the machine that thresholds are scaled by.
#[derive(Clone, Copy)]
pub struct Machine {
    /// The CPU time between two samples of a thread.
    pub tick: Nanos,
    /// The size of the largest cache that one core has to itself.
    pub private_cache_bytes: u64,
}

impl Machine {
    /// The machine that `process` ran on. Where it does not say, the commonest values stand in:
    /// Linux's default of 250 Hz, and the second-level cache of a server core.
    pub fn of(process: &ProcessInfo) -> Self {
        Self {
            tick: process.tick.unwrap_or(Nanos::millis(4)),
            private_cache_bytes: process.private_cache_bytes.unwrap_or(1 << 20),
        }
    }

    /// Samples closer together than this are of one tick. Threads that take turns on one core are
    /// sampled a whole tick apart.
    pub fn same_tick(self) -> Nanos {
        self.tick.per(2)
    }
}
