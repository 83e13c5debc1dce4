//! Keeps the waits that are still going on when the records are closed.

use pdbg_core::Nanos;
use pdbg_core::record::{ObjectInstance, PendingWait, ThreadId, WaitOutcome};
use pdbg_report::ranking::MIN_HANG_NS;

use super::Fold;
use super::stacks::SampledStack;
use super::tasks::pending::PendingTasks;
use super::waits::EndedWait;
use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::model::ids::{SampledStackId, WaitRole};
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

    /// Tells an unfinished wait at a lock which lock that is, and who holds it.
    pub(super) fn complete_unfinished(&self, wait: &mut EndedWait) {
        if wait.outcome == WaitOutcome::Unfinished
            && self.catalog.node(wait.node).role == Some(WaitRole::Lock)
            && let Some(pending) = self.pending.threads.get(&wait.actor.thread())
        {
            wait.holder = pending.wait.holders.first().map(|&holder| holder.into());
            if !self.catalog.is_hidden(wait.node) {
                wait.instance = ObjectInstance::of_meter(pending.wait.address);
            }
        }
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
