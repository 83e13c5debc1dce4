//! The slow path of tasks and requests.

use super::Recorder;
use crate::call_tree::{Node, NodeIndex, NodeKey};
use crate::record::{Event, LONG_STRETCH, TaskEvent};
use crate::site::Site;
use crate::state::task_window;
use crate::thread::event_writer::Priority;
use crate::{Nanos, clock};

impl Recorder {
    /// Whether there is room for an event of a task's. If not, the window closes: a gap in it would
    /// mislead, and other events would soon be lost.
    fn has_room_for_tasks(&self) -> bool {
        let fits = self.writer.as_ref().is_some_and(|writer| writer.fits(Priority::Task, 1));
        if !fits {
            task_window::close();
        }
        fits
    }

    /// Writes an event that ends a stretch of a task's time. It follows a checkpoint if that stretch
    /// was long, or `is_exact`.
    #[inline(never)]
    pub(crate) fn end_stretch(&mut self, now: Nanos, event: TaskEvent<NodeIndex>, is_exact: bool) {
        self.has_room_for_tasks();
        if now - std::mem::replace(&mut self.stretch_began, now) >= LONG_STRETCH || is_exact {
            self.write_after_checkpoint(now, Event::Task(event));
        } else {
            self.write_and_read(Priority::Detail, now, Event::Task(event));
        }
    }

    /// Writes an event that only adds to what is known of the current stretch.
    pub(crate) fn annotate_stretch(&mut self, event: TaskEvent<NodeIndex>) {
        if self.has_room_for_tasks()
            && let Some(writer) = &mut self.writer
        {
            writer.write_untimed(Priority::Detail, Event::Task(event));
        }
    }

    /// The current probe's child that has this `stack`, or without one, that probe's own node.
    pub(crate) fn node_at(&mut self, stack: Option<&'static Site>) -> NodeIndex {
        let child = stack.and_then(|site| self.use_of(site, NodeKey::call(site.id())));
        child.unwrap_or(self.block.cursor.get()).index
    }

    /// The index of a node that may be of another thread's tree, or none's.
    pub(crate) fn index_of(&self, node: &Node) -> NodeIndex {
        if self.owns(node) { node.index } else { self.block.tree.root.index }
    }

    /// A whole call of `node` is to be timed. Returns how many it stands for.
    pub(crate) fn sample_whole_call(&mut self, node: &'static Node) -> Option<u16> {
        if self.writer.is_none() || !self.owns(node) {
            node.next_whole_call.set(u64::MAX);
            return None;
        }
        let rate = &mut self.storage.states[node.index.0 as usize].whole_calls;
        let (weight, next) =
            rate.begin(node.entries.get(), clock::now_unordered(), &mut self.budget);
        node.next_whole_call.set(next);
        Some(weight)
    }

    /// Begins a request on this thread, whose path then tells exactly what ran in it. Returns the time.
    pub(crate) fn begin_request(&mut self) -> Nanos {
        let now = self.now_after_reading();
        self.checkpoint(now);
        now
    }
}
