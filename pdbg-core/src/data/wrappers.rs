//! Names the bytes of a wrapped lock and its content.
//!
//! A lock may be moved or freed at any time, unseen. So it has its name only around the moments at
//! which it is seen in use, and a lock that is hot enough to matter is seen all the time.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::regions;
use crate::Nanos;
use crate::site::Site;

/// A sighting holds for so long before and after, and a thread notes one so often.
const VALID: Nanos = Nanos::millis(10);
const EVERY: Nanos = Nanos::micros(250);

/// The bytes of a wrapper, or none.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extent {
    start: usize,
    len: usize,
}

impl Extent {
    #[inline(always)]
    pub(crate) fn of<W: ?Sized>(wrapper: &W) -> Self {
        Self { start: ptr::from_ref(wrapper).addr(), len: size_of_val(wrapper) }
    }
}

/// How many bytes each of a site's wrappers has at least, before its meter and from there on.
pub(crate) struct Shape([AtomicU32; 2]);

impl Shape {
    const UNKNOWN: u32 = u32::MAX;

    pub(crate) const fn new() -> Self {
        Self([const { AtomicU32::new(Self::UNKNOWN) }; 2])
    }

    /// One of the wrappers has this extent, and its meter at this address.
    pub(crate) fn learn(&self, whole: Extent, meter: usize) {
        let before = meter.wrapping_sub(whole.start);
        let Some(after) = whole.len.checked_sub(before) else { return };
        for (known, seen) in self.0.iter().zip([before, after]) {
            let seen = u32::try_from(seen).unwrap_or(Self::UNKNOWN - 1);
            if seen < known.load(Relaxed) {
                known.fetch_min(seen, Relaxed);
            }
        }
    }
}

/// A lock of `site`, whose meter is at this address, is held `now`.
pub(crate) fn sighted(site: &'static Site, meter: usize, now: Nanos) {
    thread_local! {
        static NEXT: Cell<Nanos> = const { Cell::new(Nanos::ZERO) };
    }
    let [before, after] = site.shape.0.each_ref().map(|bytes| bytes.load(Relaxed));
    if now >= NEXT.get() && before.max(after) != Shape::UNKNOWN && super::is_wanted() {
        NEXT.set(now + EVERY);
        let bytes = meter as u64 - u64::from(before)..meter as u64 + u64::from(after);
        regions::begin(bytes, site, 0, now - VALID, Some(now + VALID));
    }
}
