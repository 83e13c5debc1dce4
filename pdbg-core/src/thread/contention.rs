//! The bookkeeping of waits and holds that write no event. It runs while a contended lock is held, where
//! every waiter pays for it too, so it is a few counters and stays out of the recorder.

use super::awaited::Awaited;
use super::block::ThreadBlock;
use super::event_writer::LONG_SILENCE;
use crate::Nanos;
use crate::call_tree::Node;
use crate::record::{BRIEF_HOLD, BRIEF_SIGNAL};
use crate::state::GOVERNOR;

/// A wait in progress.
#[derive(Clone, Copy)]
pub(crate) struct OpenWait {
    pub(super) block: &'static ThreadBlock,
    pub(super) node: &'static Node,
    pub(crate) since: Nanos,
}

impl OpenWait {
    #[inline(always)]
    pub(crate) fn awaited(self) -> &'static Awaited {
        &self.block.awaited
    }

    #[inline(always)]
    pub(super) fn count(self, now: Nanos) {
        let (Self { block, node, since }, factor) = (self, GOVERNOR.thinning().of_waits());
        block.waiting_since.set(0);
        block.waited.add_time(now - since);
        if now - since < LONG_SILENCE.times(factor) {
            block.briefly_waited.add_time(now - since);
        }
        node.waits.add(1);
    }

    /// Ends the wait `now`, with no event.
    #[inline]
    pub(crate) fn end_untraced(self, now: Nanos) {
        self.count(now);
        self.node.untraced_wait.add_time(now - self.since);
        if now - self.since >= BRIEF_SIGNAL {
            self.node.thinned_wait.add_time(now - self.since);
        }
    }
}

/// Counts that a hold at `node`, which may have `changed` the content, kept so many `waiters` out for
/// this `time`.
#[inline]
pub(crate) fn count_blocking(node: &Node, time: Nanos, waiters: u32, changed: bool) {
    let blocking = time.times(waiters.into());
    node.blocking.add_time(blocking);
    if !changed {
        node.read_only_blocking.add_time(blocking);
    }
    if time >= BRIEF_HOLD && time < GOVERNOR.thinning().min_hold() {
        node.thinned_blocking.add_time(blocking);
    }
}
