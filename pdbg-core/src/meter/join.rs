//! The start of a thread, and waits for its end.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::origin::{ObjectOrigin, ObjectUse};
use crate::record::ObjectInstance;
use crate::state::{self, coverage};
use crate::thread::{self, BlockStatus, Recorder, ThreadBlock};

/// Tells a new thread which one started it, where the platform does not.
pub struct Spawn(Option<&'static ThreadBlock>);

impl Spawn {
    /// The caller is about to start a thread.
    pub fn prepare() -> Self {
        state::forked::resume();
        let unseen = state::writes_events() && coverage::why_no_thread_starts().is_some();
        Self(unseen.then(|| thread::record(Recorder::spawn)).flatten())
    }

    /// The caller is that thread.
    pub fn begin(mut self) {
        if let Some(block) = self.0.take() {
            thread::begin(Some(block));
        }
    }
}

impl Drop for Spawn {
    fn drop(&mut self) {
        self.0.inspect(|block| block.set_status(BlockStatus::Free));
    }
}

/// The end of a thread's work, or of that of a scope's threads.
#[derive(Clone, Copy)]
pub struct Completion(ObjectInstance);

impl Completion {
    /// A completion that differs from all others.
    pub fn unique() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self(ObjectInstance(NEXT.fetch_add(1, Relaxed)))
    }

    /// The completion of the threads that share `scope`.
    pub fn of<T>(scope: &T) -> Self {
        Self(super::instance_of(scope))
    }

    /// The calling thread has done its part.
    pub fn signal(self) {
        thread::update(&mut |recorder| recorder.complete(self.0));
    }
}

/// Counts the joins of the threads that one line starts, and times their waits.
pub struct JoinMeter(ObjectOrigin);

/// A wait for a [`Completion`], which ends when this is dropped.
pub struct JoinWait(Option<thread::OpenWait>, Completion);

impl JoinMeter {
    /// The meter of a thread or scope that the caller is starting.
    #[track_caller]
    pub const fn here() -> Self {
        Self(ObjectOrigin::here(None))
    }

    /// Counts a join.
    pub fn count(&self, used: ObjectUse) {
        thread::record(|recorder| recorder.count_operation(self.0.site(used)?));
    }

    /// Begins a join's wait.
    pub fn wait(&self, used: ObjectUse, completion: Completion) -> JoinWait {
        JoinWait(thread::record(|recorder| recorder.begin_wait(self.0.site(used)?)), completion)
    }
}

impl Drop for JoinWait {
    fn drop(&mut self) {
        let Self(Some(wait), Completion(instance)) = *self else { return };
        thread::update(&mut |recorder| recorder.end_join(wait, instance));
    }
}
