//! Counts the tasks that begin just after a long poll.
//!
//! A task is first seen at its first poll. If a long poll has held new tasks back, they begin in a burst
//! once it ends.

use pdbg_core::Nanos;

use crate::collections::map::Map;
use crate::collections::span::{Span, length};
use crate::model::ids::CodeLocation;
use crate::thresholds::*;

#[derive(Clone, Default)]
pub struct StartBursts {
    /// The code of the latest long poll, and the end of the time that is watched after it.
    watched: Option<(CodeLocation, Nanos)>,
    /// By that code, the nanoseconds that were watched and the tasks that began in them.
    after: Map<CodeLocation, (f64, f64)>,
    /// How many tasks have begun, and from when to when.
    starts: f64,
    span: Span,
}

impl StartBursts {
    pub(super) fn stalled(&mut self, location: CodeLocation, poll: &Span) {
        let until = poll.end + Nanos::from_f64(BURST_SHARE * length(poll));
        let from =
            self.watched.replace((location, until)).map_or(poll.end, |it| it.1.max(poll.end));
        self.after.get_or_default(location).0 += length(&(from..until));
    }

    pub(super) fn started(&mut self, at: Nanos) {
        self.span = if self.starts == 0.0 { at..at } else { self.span.start..at };
        self.starts += 1.0;
        if let Some((location, _)) = self.watched.filter(|it| at < it.1) {
            self.after.get_or_default(location).1 += 1.0;
        }
    }

    /// How many tasks the long polls at `location` have held back, if that is enough to set a 99th
    /// percentile. Where most tasks begin in bursts, those polls are more likely to have spawned them.
    pub fn held_back(&self, location: CodeLocation) -> Option<f64> {
        let &(watched, began) = self.after.get(&location)?;
        let usual = watched * self.starts / length(&self.span).max(1.0);
        let held = began - usual;
        let is_burst = held > usual && held >= MIN_REQUESTS as f64;
        (is_burst && held >= TAIL_SHARE * self.starts && !is_most(held, self.starts))
            .then_some(held)
    }
}
