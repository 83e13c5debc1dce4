//! Keeps the waits that are still going on when the records are closed.

use pdbg_core::Nanos;
use pdbg_core::record::{PendingWait, ThreadId};
use pdbg_report::ranking::MIN_HANG_NS;

use super::Fold;
use super::stacks::SampledStack;
use super::tasks::pending::PendingTasks;
use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::model::ids::SampledStackId;
use crate::thresholds::*;

#[derive(Clone, Default)]
pub struct PendingWaits {
    pub threads: Map<ThreadId, PendingThread>,
    /// The threads that are in no wait that lasts, each with whether samples have just found it at work.
    pub others: Vec<(ThreadId, bool)>,
    pub tasks: PendingTasks,
}

#[derive(Clone)]
pub struct PendingThread {
    pub wait: PendingWait,
    pub stack: Option<SampledStackId>,
    /// As far as the fold can tell.
    pub is_idle: bool,
}

impl Fold {
    pub(super) fn note_pending(&mut self, thread: ThreadId, wait: &PendingWait) {
        let stack = wait.sampled.map(|(stack, kernel)| {
            let running = SampledStack::running(stack);
            self.stacks.id(SampledStack { kernel: Some(kernel), is_asleep: true, ..running })
        });
        self.pending
            .threads
            .insert(thread, PendingThread { wait: wait.clone(), stack, is_idle: true });
    }

    /// Notes who else there is at the `end`, before the threads are ended.
    pub(super) fn close_pending(&mut self, end: Nanos) {
        let lately = end - Nanos(MIN_HANG_NS)..end;
        let lasts = |thread| {
            self.pending.threads.get(&thread).is_some_and(|it| it.wait.since <= lately.start)
        };
        let others = self.actors.all_live().filter(|(id, _)| !lasts(id.thread()));
        let others = others.map(|(id, actor)| {
            (id.thread(), actor.path.load_in(&lately) > NEGLIGIBLE_SHARE * MIN_HANG_NS as f64)
        });
        let others = others.collect_vec();
        self.pending.others.extend(others);
        // A scope cannot tell whose they are.
        if self.scope.is_none() {
            self.tasks.add_pending(&mut self.pending.tasks);
        }
    }
}
