//! Spans of `tracing` as probes. A span is entered and left like a future that is polled, but it shows no
//! waker, and does not tell whether it is done until it is closed.

use super::future::{charge_suspension, enter_poll};
use super::poll::{TaskPoll, current_task, note_awaiting, replace_awaiting};
use super::whole_call::CallTimer;
use crate::probe::Guard;
use crate::record::LONG_STRETCH;
use crate::site::Site;
use crate::state::task_window::TaskKey;
use crate::thread::cursor;
use crate::{Nanos, clock};

/// One span, from its first entry to its last exit.
pub struct SpanCall {
    site: &'static Site,
    timer: Option<CallTimer>,
    /// How many entries are open, once there has been one.
    entries: Option<u32>,
    left_at: Nanos,
}

/// One entry of a span, on the thread that made it.
pub struct SpanEntry {
    poll: Option<TaskPoll>,
    _guard: Guard,
}

impl SpanCall {
    /// A span that has not been entered.
    pub fn new(site: &'static Site) -> Self {
        Self { site, timer: None, entries: None, left_at: Nanos::ZERO }
    }

    /// Enters it. Outside any task it is one itself, by its `id` among the spans that are open.
    pub fn enter(&mut self, id: u64) -> SpanEntry {
        let (is_first, guard) =
            (self.entries.is_none(), enter_poll(self.site, self.entries.is_none()));
        if self.entries == Some(0) {
            charge_suspension(self.site, clock::now_unordered() - self.left_at);
        }
        self.entries = Some(self.entries.unwrap_or(0) + 1);
        // Ids differ in their high bits too, and those of wakers are addresses.
        let key = TaskKey::of((id.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 29) as usize);
        let key = key.filter(|_| current_task().is_none());
        let poll = key.map(|key| TaskPoll::begin(key, cursor().get(), is_first));
        if is_first {
            self.timer = CallTimer::begin(self.site, poll.is_some());
        }
        replace_awaiting(None);
        SpanEntry { poll, _guard: guard }
    }

    /// Leaves it.
    pub fn exit(&mut self, mut entry: SpanEntry) {
        note_awaiting(cursor().get());
        entry.poll.iter_mut().for_each(|poll| poll.is_pending = true);
        self.entries = self.entries.map(|entries| entries.saturating_sub(1));
        self.left_at = clock::now_unordered();
    }
}

/// A span that is closed was not left to be suspended.
impl Drop for SpanCall {
    fn drop(&mut self) {
        // A child keeps its parent open, as that of a task which a request has left behind does.
        let is_late = |_: &mut _| clock::now_unordered() - self.left_at >= LONG_STRETCH;
        if let (Some(0), Some(timer)) = (self.entries, self.timer.take_if(is_late)) {
            timer.end_earlier(self.left_at);
        }
        let awaiting = replace_awaiting(None);
        replace_awaiting(awaiting.filter(|node| !node.is_of(self.site)));
    }
}
