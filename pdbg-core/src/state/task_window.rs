//! Whether tasks are being traced. A wait is explained by the events of other tasks, so all are traced
//! or none: in *windows*, which the collector opens as far as its budget goes.

use std::num::NonZeroU32;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::record::TaskId;

/// Twice the number of the latest window, plus one while that is open. Every poll reads it, and it
/// orders nothing: an event that misses its window's end is only one that explains less.
#[repr(align(64))]
struct Window(AtomicU32);

static WINDOW: Window = Window(AtomicU32::new(0));

#[inline(always)]
pub(crate) fn is_open() -> bool {
    WINDOW.0.load(Relaxed) & 1 != 0
}

/// Opens the next window.
pub(crate) fn open() {
    WINDOW.0.update(Relaxed, Relaxed, |window| (window | 1).wrapping_add(2));
}

pub(crate) fn close() {
    WINDOW.0.fetch_and(!1, Relaxed);
}

/// What tells a task from all others that exist at the same time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct TaskKey(NonZeroU32);

impl TaskKey {
    /// That of the task whose waker has this data. Tasks within 32 GiB of each other get different ones.
    #[inline(always)]
    pub(crate) fn of(address: usize) -> Option<Self> {
        NonZeroU32::new(address.rotate_right(3) as u32 ^ (address as u32) << 29).map(Self)
    }

    /// Its id in the latest window.
    pub(crate) fn id(self) -> TaskId {
        let salt = (WINDOW.0.load(Relaxed) >> 1).wrapping_mul(0x9E37_79B9);
        TaskId(NonZeroU32::new(self.0.get() ^ salt).unwrap_or(self.0))
    }
}
