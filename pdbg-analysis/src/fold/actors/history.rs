//! An actor's recent path, from which any window can be cut to explain another actor's wait.
//!
//! Its size is bounded by merging old segments, the oldest most coarsely. A window that cuts a
//! merged segment takes a proportional share of it. So segments are not merged across the actor's
//! latest points of synchronisation, where windows are expected to begin.

use pdbg_core::Nanos;

use crate::collections::span::{Span, length};
use crate::model::charges::Charges;
use crate::model::segment::PathSegment;
use crate::thresholds::*;

#[derive(Clone, Default)]
pub struct PathHistory {
    /// In time order, and not overlapping.
    entries: Vec<PathSegment>,
    size: usize,
}

impl PathHistory {
    pub fn push(&mut self, mut entry: PathSegment) {
        if entry.span.is_empty() {
            return;
        }
        entry.terms.prune_to(MAX_SEGMENT_CHARGES, MAX_SEGMENT_STACKS);
        entry.parts.iter_mut().for_each(|part| part.terms.prune(MAX_SEGMENT_CHARGES));
        self.size += entry.size();
        self.entries.push(entry);
    }

    /// Adds what the actor did in `window` to `sum`.
    pub fn add_to(&self, sum: &mut Charges, window: &Span) {
        let first = self.entries.partition_point(|entry| entry.span.end <= window.start);
        let inside = self.entries[first..].iter().take_while(|entry| entry.span.start < window.end);
        inside.for_each(|entry| entry.add_to(sum, window));
    }

    pub fn is_full(&self, room: usize) -> bool {
        self.size > room
    }

    /// Merges segments until half of the `room` is free, but never across one of `marks`.
    pub fn compact(&mut self, marks: &[Nanos], room: usize) {
        let Some(now) = self.entries.last().map(|entry| entry.span.end) else { return };
        for coarseness in HISTORY_COARSENESS {
            let may_be_one = |span: &Span| {
                length(span) <= (now - span.end).as_f64() * coarseness
                    && !marks.iter().any(|&mark| span.start < mark && mark < span.end)
            };
            let mut merged = Vec::<PathSegment>::with_capacity(self.entries.len());
            for mut entry in self.entries.drain(..) {
                match merged.last_mut() {
                    Some(last) if may_be_one(&(last.span.start..entry.span.end)) => {
                        last.span.end = entry.span.end;
                        last.parts = Vec::new();
                        last.terms.add_scaled(&entry.terms, 1.0);
                        last.terms.prune(2 * MAX_SEGMENT_CHARGES);
                    }
                    _ => {
                        if may_be_one(&entry.span) {
                            entry.parts = Vec::new();
                        }
                        merged.push(entry);
                    }
                }
            }
            merged
                .iter_mut()
                .for_each(|entry| entry.terms.prune_to(MAX_SEGMENT_CHARGES, MAX_SEGMENT_STACKS));
            self.size = merged.iter().map(PathSegment::size).sum();
            self.entries = merged;
            if self.size <= room / 2 {
                break;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::charges::{ChargedTo, TimeByState};

    #[test]
    fn a_long_history_stays_small_and_is_exact_from_a_mark() {
        let (mut history, mark) = (PathHistory::default(), Nanos(1_234_500));
        for step in 0..200_000 {
            let span = Nanos(step * 100)..Nanos(step * 100 + 100);
            let target = if span.start < mark { ChargedTo::Other } else { ChargedTo::UNPROBED };
            history.push(PathSegment::even(span, Charges::of(target, TimeByState::running(100.0))));
            if history.is_full(MAX_HISTORY_ITEMS) {
                history.compact(&[mark], MAX_HISTORY_ITEMS);
            }
            assert!(history.size <= MAX_HISTORY_ITEMS);
        }
        let mut path = Charges::default();
        history.add_to(&mut path, &(mark..Nanos(20_000_000)));
        assert_eq!(
            path.iter().collect::<Vec<_>>(),
            [(ChargedTo::UNPROBED, TimeByState::running(18_765_500.0))]
        );
    }
}
