//! Maps addresses to the watch, lock or allocation that owns them, so that a sampled address can be
//! named.
//!
//! Addresses are kept as integers, and are never dereferenced.

pub(crate) mod allocations;
mod locks;
mod regions;
pub(crate) mod small_objects;
mod watch;

pub(crate) use locks::note_seen_locked;
pub(crate) use regions::take_changed;
pub use watch::Watching;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::memory::{AtomicOptionRef, Zeroable, address_space, zeroed};
use crate::os;
use crate::state::{self, coverage};

/// Whether there will be any stalls to name.
fn is_wanted() -> bool {
    state::writes_events() && coverage::why_no_stalls().or_else(coverage::why_no_samples).is_none()
}

/// The table behind `link`, which is made on first use.
#[cold]
#[inline(never)]
fn make<T: Zeroable>(link: &AtomicOptionRef<T>) -> Option<&'static T> {
    /// Once set, data goes unnamed and recording goes on.
    static HAS_NO_ROOM: AtomicBool = AtomicBool::new(false);
    if !is_wanted() || HAS_NO_ROOM.load(Relaxed) {
        return None;
    }
    let _errno = os::keep_errno();
    let table = address_space::can_spare(size_of::<T>()).then(zeroed).flatten();
    HAS_NO_ROOM.fetch_or(table.is_none(), Relaxed);
    link.set_first(table?);
    link.get()
}
