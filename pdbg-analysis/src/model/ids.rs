//! Who waits, where, at what and for what.

use pdbg_core::record::{SiteId, ThreadId};

/// Something that runs and waits. Waits are explained for actors, whatever runs them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ActorId {
    Thread(ThreadId),
}

impl ActorId {
    /// The thread that runs it.
    pub fn thread(self) -> ThreadId {
        let Self::Thread(thread) = self;
        thread
    }
}

impl From<ThreadId> for ActorId {
    fn from(thread: ThreadId) -> Self {
        Self::Thread(thread)
    }
}

/// A place in the program's code, which time can be charged to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CodeLocation {
    Probe(SiteId),
    /// Outside every probe.
    Unprobed,
}

impl From<SiteId> for CodeLocation {
    fn from(probe: SiteId) -> Self {
        if probe == SiteId::ROOT { Self::Unprobed } else { Self::Probe(probe) }
    }
}

/// A stack that has been sampled, with what its thread did at the end of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SampledStackId(pub u32);

/// The objects of one name, or the hidden waits from one stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(pub u32);

/// What a wait is for, whether or not a wrapper saw it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WaitRole {
    Lock,
    Barrier,
    /// Work, or some condition: an empty channel, a condvar, a parked thread.
    Work,
    /// Room in a full channel.
    Room,
    Join,
    /// The end of the parallel construct that has left a worker without a job.
    Starved,
}
