//! The portable back end's `os_thread`, which gives a thread no stack and no timer.

use crate::Nanos;
use crate::memory::Counter;
use crate::os::{ThreadClock, ThreadName, permit};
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

/// The system's side of a recorded thread: its clock, or zero while there is no thread.
pub(crate) struct OsThread(Counter);

impl OsThread {
    pub(crate) const fn new() -> Self {
        Self(Counter::new())
    }

    pub(crate) fn attach(&self) {
        self.0.set(ThreadClock::own().map_or(0, |clock| clock.0));
    }

    pub(crate) fn detach(&self) {
        self.0.set(0);
    }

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
        let _permit = permit()?;
        Some(self.0.get()).filter(|&clock| clock != 0).and_then(|clock| ThreadClock(clock).read())
    }

    pub(crate) fn run_delay(&self) -> Option<Nanos> {
        None
    }
}

/// A copy of a stack, of which this back end makes none.
#[derive(Clone, Copy)]
pub(crate) enum StackCopy {}
