//! Opens and closes the windows in which tasks are traced, so that their events cost about 2% of
//! the cores at most, and a quarter of that in a program that is saturated.

use crate::Nanos;
use crate::record::{CallRole, NodeId, TaskEvent};
use crate::state::task_window;

/// The events that are affordable in a second: for each core, and for the one collector.
const EVENTS_PER_CORE: u64 = 20_000;
const MAX_EVENTS: u64 = 200_000;
/// The debt at which a window closes, which is enough for many whole requests. The next opens once that
/// is paid off.
const CLOSING_DEBT: Nanos = Nanos::millis(4_000);
/// Events that come this many times as fast as is affordable cost this many times as much, since the
/// program then has no core to spare for them.
const RUSH_FACTOR: u64 = 4;
/// A request on a thread has two checkpoints, and so costs as much as this many events.
const EVENTS_PER_THREAD_REQUEST: u64 = 6;

/// A leaky bucket: each event adds a debt, which time pays off.
#[derive(Default)]
pub(super) struct TaskBudget {
    events: u64,
    debt: Nanos,
    reviewed_at: Nanos,
    /// The time for which no window has been open.
    pub(super) untraced: Nanos,
}

impl TaskBudget {
    pub(super) fn spend(&mut self, event: &TaskEvent<NodeId>) {
        self.events += match event {
            // Each probe has a budget of its own for these.
            TaskEvent::Called { role: CallRole::Sample, .. } => 0,
            TaskEvent::Called { role: CallRole::Request, task: None, .. } => {
                EVENTS_PER_THREAD_REQUEST
            }
            _ => 1,
        };
    }

    /// Returns whether it has opened a window.
    pub(super) fn review(&mut self, now: Nanos, cores: u32) -> bool {
        let was_open = task_window::is_open();
        match (was_open, self.affords(was_open, now, cores)) {
            (true, false) => task_window::close(),
            (false, true) => task_window::open(),
            _ => {}
        }
        !was_open && task_window::is_open()
    }

    fn affords(&mut self, was_open: bool, now: Nanos, cores: u32) -> bool {
        let elapsed = now - std::mem::replace(&mut self.reviewed_at, now);
        let rate = (EVENTS_PER_CORE * u64::from(cores.max(1))).min(MAX_EVENTS);
        let events = std::mem::take(&mut self.events);
        let cost = Nanos::millis(1_000).times(events).per(rate);
        let is_rush = cost > elapsed.times(RUSH_FACTOR);
        self.debt = self.debt + cost.times(if is_rush { RUSH_FACTOR } else { 1 }) - elapsed;
        if !was_open && events == 0 {
            self.untraced += elapsed;
        }
        if was_open { self.debt < CLOSING_DEBT } else { self.debt == Nanos::ZERO }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of 200 s that is traced on two cores, and the length of the last window in ticks.
    fn traced(events_per_second: u64) -> (f64, u64) {
        let (mut budget, mut is_open) = (TaskBudget::default(), true);
        let (mut length, mut last_length) = (0, 0);
        for tick in 1..=20_000 {
            budget.events = if is_open { events_per_second / 100 } else { 0 };
            is_open = budget.affords(is_open, Nanos::millis(10 * tick), 2);
            length = if is_open { length + 1 } else { 0 };
            last_length = if is_open { length } else { last_length };
        }
        (1.0 - budget.untraced.as_f64() / 200e9, last_length)
    }

    #[test]
    fn a_busy_program_is_traced_in_long_windows_and_any_other_throughout() {
        assert_eq!(traced(39_000), (1.0, 20_000));
        let (share, window) = traced(400_000);
        assert!((0.02..0.03).contains(&share) && window >= 10, "{share} {window}");
    }
}
