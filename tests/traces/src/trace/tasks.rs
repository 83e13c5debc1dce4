//! What one thread of a trace can be told to do with tasks and requests.

use std::num::NonZeroU32;

use pdbg_core::Nanos;
use pdbg_core::record::{CallRole, Event, ExecutionMode, NodeId, PackedNanos, TaskEvent, TaskId};

use super::Actor;

fn id(task: u32) -> TaskId {
    TaskId(NonZeroU32::MIN.saturating_add(task))
}

impl Actor<'_> {
    fn task_event(&mut self, event: TaskEvent<NodeId>) -> &mut Self {
        self.read(false, false).event(Event::Task(event))
    }

    fn async_node(&mut self, name: &str) -> NodeId {
        let site = self.0.probe_as(name, ExecutionMode { is_async: true, ..ExecutionMode::PLAIN });
        self.child(site)
    }

    fn stack_node(&mut self, stack: &str) -> NodeId {
        let stack = self.0.hooked(stack);
        self.use_of(stack)
    }

    /// Sleeps outside every probe.
    pub fn rests_until(&mut self, time: u64) -> &mut Self {
        let gap = time - self.now();
        self.pass(0, gap, 0).read(gap > 0, false)
    }

    /// A poll of a `task` in the async function `t::name`, which leaves it suspended.
    pub fn polls(
        &mut self,
        task: u32,
        name: &str,
        is_first: bool,
        body: impl FnOnce(&mut Self),
    ) -> &mut Self {
        let (root, since) = (self.async_node(name), self.now());
        body(self.enters(root).task_event(TaskEvent::PollStart { task: id(task), root, is_first }));
        self.task_event(TaskEvent::PollEnd(Some(root))).leaves(since)
    }

    /// The last poll of a task that `began` then, which is its first too if that is now.
    pub fn finishes(
        &mut self,
        task: u32,
        name: &str,
        began: u64,
        body: impl FnOnce(&mut Self),
    ) -> &mut Self {
        let (root, since) = (self.async_node(name), self.now());
        let start = TaskEvent::PollStart { task: id(task), root, is_first: began == since };
        body(self.enters(root).task_event(start));
        let (task, took) = (Some(id(task)), PackedNanos(Nanos(self.now() - began)));
        self.task_event(TaskEvent::Called {
            node: root,
            task,
            took,
            weight: 1,
            role: CallRole::Outermost,
        });
        self.task_event(TaskEvent::PollEnd(None)).leaves(since)
    }

    /// The task gives its waker away in this stack.
    pub fn awaits(&mut self, stack: &str) -> &mut Self {
        let node = self.stack_node(stack);
        self.event(Event::Task(TaskEvent::Await(node)))
    }

    pub fn wakes_task(&mut self, task: u32, stack: &str) -> &mut Self {
        let node = self.stack_node(stack);
        self.task_event(TaskEvent::Wake { task: id(task), node })
    }
}
