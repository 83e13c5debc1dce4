//! Which task a thread is polling, and the events at both ends of a poll.

use std::cell::Cell;

use crate::call_tree::Node;
use crate::record::TaskEvent;
use crate::state::task_window::{self, TaskKey};
use crate::{clock, thread};

// Neither has a destructor.
thread_local! {
    static TASK: Cell<Option<TaskKey>> = const { Cell::new(None) };
    /// The innermost probe of the poll that has been suspended so far.
    static AWAITING: Cell<Option<&'static Node>> = const { Cell::new(None) };
}

#[inline(always)]
pub(super) fn current_task() -> Option<TaskKey> {
    TASK.get()
}

#[inline(always)]
pub(super) fn replace_awaiting(node: Option<&'static Node>) -> Option<&'static Node> {
    AWAITING.replace(node)
}

/// Something was suspended at `node`, or in a probe inside it.
#[inline(always)]
pub(super) fn note_awaiting(node: &'static Node) {
    AWAITING.set(AWAITING.get().or(Some(node)));
}

/// The poll of a task's outermost probed future. It ends when this is dropped, as in a panic.
pub(super) struct TaskPoll {
    outer: Option<TaskKey>,
    is_traced: bool,
    pub(super) is_pending: bool,
}

impl TaskPoll {
    #[inline(always)]
    pub(super) fn begin(task: TaskKey, root: &'static Node, is_first: bool) -> Self {
        let is_traced = task_window::is_open();
        if is_traced {
            trace_start(task, root, is_first);
        }
        Self { outer: TASK.replace(Some(task)), is_traced, is_pending: false }
    }
}

impl Drop for TaskPoll {
    #[inline(always)]
    fn drop(&mut self) {
        TASK.set(self.outer);
        if self.is_traced {
            trace_end(self.is_pending);
        }
    }
}

#[inline(never)]
fn trace_start(task: TaskKey, root: &'static Node, is_first: bool) {
    thread::update(&mut |recorder| {
        let event =
            TaskEvent::PollStart { task: task.id(), root: recorder.index_of(root), is_first };
        recorder.end_stretch(clock::now_unordered(), event, false);
    });
}

#[inline(never)]
fn trace_end(is_pending: bool) {
    thread::update(&mut |recorder| {
        let innermost = AWAITING.get().unwrap_or(thread::cursor().get());
        let event = TaskEvent::PollEnd(is_pending.then(|| recorder.index_of(innermost)));
        recorder.end_stretch(clock::now_unordered(), event, false);
    });
}
