//! Static descriptions of probes, and of the places where objects are created.

mod place;
mod shape;

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

pub(crate) use self::place::{ObjectPlace, Place, WatchPlace};
pub use self::place::{ProbePlace, SpanPlace};
pub(crate) use self::shape::ByteRange;
use self::shape::LockShape;
use crate::memory::Arena;
use crate::record::{ExecutionMode, SiteId};

/// One probe, or all the objects from one place.
///
/// Every call reads it, so it shares no cache line with a static that the host writes.
#[repr(align(64))]
pub struct Site {
    /// Zero until first use. Sites that run one after another get consecutive ids, and so
    /// different slots in their parent's table.
    id: AtomicU32,
    /// A guard of this site was dropped out of order, or on another thread.
    pub(crate) unreliable: AtomicBool,
    /// A probed future was suspended inside this site, so its guard may be dropped anywhere.
    pub(crate) suspendable: AtomicBool,
    /// The bytes that the site's locks take up.
    pub(crate) shape: LockShape,
    pub(crate) place: Place,
}

impl Site {
    /// Whether it is that of a wrapped lock.
    pub(crate) fn is_lock(&self) -> bool {
        matches!(self.place, Place::Object(place) if place.guards.is_some())
    }

    /// The site of a probe.
    pub const fn probe(place: ProbePlace) -> Self {
        Self::new(Place::Probe(place))
    }

    pub(crate) const fn new(place: Place) -> Self {
        Self {
            id: AtomicU32::new(0),
            unreliable: AtomicBool::new(false),
            suspendable: AtomicBool::new(false),
            shape: LockShape::new(),
            place,
        }
    }

    /// The id, or zero, which no node has.
    #[inline(always)]
    pub(crate) fn id_or_zero(&self) -> SiteId {
        SiteId(self.id.load(Relaxed))
    }

    pub(crate) fn id(&self) -> SiteId {
        static NEXT: AtomicU32 = AtomicU32::new(1);
        if self.id_or_zero() == SiteId(0) {
            // Of two threads that get here at once, the first decides.
            let _ = self.id.compare_exchange(0, NEXT.fetch_add(1, Relaxed), Relaxed, Relaxed);
        }
        self.id_or_zero()
    }

    /// The site of a span, which lasts as long as the program.
    pub fn span(place: SpanPlace) -> Option<&'static Self> {
        static SPANS: Arena = Arena::new();
        SPANS.keep(Self::new(Place::Span(place))).map(|site| &*site)
    }

    #[inline]
    pub(crate) fn execution(&self) -> ExecutionMode {
        match &self.place {
            Place::Probe(place) => place.execution,
            Place::Span(place) => place.execution(),
            _ => ExecutionMode::PLAIN,
        }
    }
}
