//! Names the bytes of a wrapped lock and its content.
//!
//! A lock may be moved or freed without notice. So it is named only for a short time around each
//! timed hold, and a lock that is hot enough to matter is timed all the time.

use std::cell::Cell;

use super::regions;
use crate::Nanos;
use crate::site::Site;
use crate::state::GOVERNOR;

/// How long before and after a hold the name is valid, and the least time between two of a thread's
/// notes.
const NAME_LIFETIME: Nanos = Nanos::millis(10);
const NOTE_INTERVAL: Nanos = Nanos::micros(250);

/// The CPU time that a note costs its thread and the collector.
const NOTE_PRICE: Nanos = Nanos::micros(1);

/// A lock of `site`, whose meter is at this address, is held `now`.
pub(crate) fn note_seen_locked(site: &'static Site, meter: usize, now: Nanos) {
    thread_local! {
        static NEXT: Cell<Nanos> = const { Cell::new(Nanos::ZERO) };
    }
    if now >= NEXT.get()
        && let Some(bytes) = site.shape.around(meter)
        && super::is_wanted()
    {
        NEXT.set(now + NOTE_INTERVAL.times(GOVERNOR.thinning().of_calls()));
        // So few notes of one lock fit in its slots, from one of the collector's ticks to the next.
        if !regions::is_named(bytes.start, site, now) {
            regions::begin(bytes, site, 0, now - NAME_LIFETIME, Some(now + NAME_LIFETIME));
            GOVERNOR.spend(NOTE_PRICE, now);
        }
    }
}
