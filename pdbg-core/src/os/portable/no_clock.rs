//! Stands for the CPU clocks of threads, where there is no operating system to ask.

use crate::Nanos;

#[derive(Clone, Copy)]
pub(crate) struct ThreadClock(pub(crate) u64);

impl ThreadClock {
    pub(crate) fn own() -> Option<Self> {
        None
    }

    pub(crate) fn read_own() -> Option<Nanos> {
        None
    }

    pub(crate) fn read(self) -> Option<Nanos> {
        None
    }
}
