//! The tasks that are alive when the records are closed.

use pdbg_core::Nanos;
use pdbg_core::record::NodeId;

use super::TaskAnalysis;
use super::task::TaskState;
use crate::collections::map::Map;
use crate::model::ids::CodeLocation;
use crate::thresholds::*;

/// By their outermost probe, and the node of their `await` unless they are ready or being polled.
pub type PendingTasks = Map<(CodeLocation, Option<NodeId>), TaskGroup>;

#[derive(Clone, Copy)]
pub struct TaskGroup {
    pub count: u64,
    /// When the oldest of them began, and when the first was suspended.
    pub born: Nanos,
    pub since: Nanos,
    /// When any task that queued at that `await` was last woken.
    pub moved: Nanos,
    /// Their kind has been seen to end others' waits in a queue.
    pub has_released: bool,
}

impl TaskAnalysis {
    pub fn add_pending(&self, groups: &mut PendingTasks) {
        // An older one may have ended unseen.
        for task in
            self.tasks.values().filter(|it| it.futures > 0 && it.polled_at >= self.untraced_at)
        {
            let node = (task.state == TaskState::Suspended).then_some(task.awaits.latest);
            if groups.len() >= MAX_TASK_PLACES && !groups.contains_key(&(task.kind, node)) {
                continue;
            }
            let (born, since) = (task.born, task.polled_at);
            let group = groups.get_or_insert_with((task.kind, node), || TaskGroup {
                count: 0,
                born,
                since,
                moved: node
                    .and_then(|node| self.queues.get(&node))
                    .map_or(Nanos::ZERO, |it| it.end()),
                has_released: self.releasers.contains(&task.kind),
            });
            (group.born, group.since) = (group.born.min(born), group.since.min(since));
            group.count += 1;
        }
    }
}
