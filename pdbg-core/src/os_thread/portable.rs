//! The portable back end's `os_thread`, which gives a thread no stack and no timer.

use crate::Nanos;
use crate::os::ThreadName;
use crate::record::ObjectInstance;

pub(crate) fn joined_as() -> Option<ObjectInstance> {
    None
}

/// Runs a slow path of the recorder on the current stack.
#[inline]
pub(crate) fn with_stack_room<R>(work: impl FnOnce() -> R) -> Option<R> {
    Some(work())
}

pub(crate) fn thread_name() -> Option<ThreadName> {
    std::thread::current().name().map(ThreadName::new)
}

/// The system's handle on a thread, of which this back end has none.
pub(crate) struct OsThread;

impl OsThread {
    pub(crate) const fn new() -> Self {
        Self
    }

    pub(crate) fn attach(&self) {}

    pub(crate) fn detach(&self) {}

    pub(crate) fn own_name(&self) -> Option<ThreadName> {
        None
    }

    pub(crate) fn name(&self) -> Option<ThreadName> {
        None
    }

    pub(crate) fn live_id(&self) -> Option<i32> {
        None
    }

    pub(crate) fn handle(&self) -> Option<u64> {
        None
    }

    pub(crate) fn sampled_at(&self) -> Nanos {
        Nanos::ZERO
    }

    pub(crate) fn cpu_time(&self) -> Option<Nanos> {
        None
    }

    pub(crate) fn run_delay(&self) -> Option<Nanos> {
        None
    }
}

/// A copy of a stack, of which this back end makes none.
#[derive(Clone, Copy)]
pub(crate) enum StackCopy {}
