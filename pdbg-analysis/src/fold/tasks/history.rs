//! A task's recent past, as slices of time that each have one cause.

use pdbg_core::Nanos;

use crate::collections::CollectVec;
use crate::collections::order::costliest;
use crate::collections::span::{Span, length};
use crate::model::task_cause::TaskCause;
use crate::thresholds::*;

/// It begins where the one before it ends.
#[derive(Clone, Copy)]
pub struct TaskSlice {
    pub end: Nanos,
    pub cause: TaskCause,
}

#[derive(Clone)]
pub struct TaskHistory {
    pub start: Nanos,
    slices: Vec<TaskSlice>,
}

impl TaskHistory {
    pub fn new(start: Nanos) -> Self {
        Self { start, slices: Vec::new() }
    }

    pub fn end(&self) -> Nanos {
        self.start_of(self.slices.len())
    }

    fn start_of(&self, index: usize) -> Nanos {
        index.checked_sub(1).map_or(self.start, |before| self.slices[before].end)
    }

    /// Each slice's span and cause, as far as it lies in `span`.
    pub fn within(&self, span: Span) -> impl Iterator<Item = (Span, TaskCause)> {
        let first = self.slices.partition_point(|slice| slice.end <= span.start);
        let clipped = (first..self.slices.len()).map(move |index| {
            let TaskSlice { end, cause } = self.slices[index];
            (self.start_of(index).max(span.start)..end.min(span.end), cause)
        });
        clipped.take_while(|(span, _)| !span.is_empty())
    }

    pub fn all(&self) -> impl Iterator<Item = (Span, TaskCause)> {
        self.within(self.start..self.end())
    }

    /// Goes on up to `end`, if that is later.
    #[inline(never)]
    pub fn push(&mut self, end: Nanos, cause: TaskCause) {
        if end <= self.end() {
            return;
        }
        match self.slices.last_mut() {
            Some(last) if last.cause == cause => last.end = end,
            _ => {
                if self.slices.len() >= MAX_TASK_SLICES {
                    self.group();
                }
                self.slices.push(TaskSlice { end, cause });
            }
        }
    }

    /// Goes on up to `end` with some causes whose order is not known, each for its share of the time.
    pub fn push_shares(&mut self, end: Nanos, shares: &[(TaskCause, f64)]) {
        let (span, whole) = (self.end()..end, shares.iter().map(|share| share.1).sum::<f64>());
        let mut done = 0.0;
        for (index, &(cause, share)) in shares.iter().enumerate() {
            done += share;
            let until = span.start + Nanos::from_f64(length(&span) * done / whole);
            self.push(if index + 1 == shares.len() { end } else { until.min(end) }, cause);
        }
    }

    /// Forgets what came after `end`.
    pub fn cut(&mut self, end: Nanos) {
        let kept = self.slices.partition_point(|slice| slice.end < end);
        self.slices.truncate(if end > self.start { kept + 1 } else { 0 });
        if let Some(last) = self.slices.last_mut() {
            last.end = last.end.min(end);
        }
    }

    /// Groups by cause the run of slices that is briefest for its age. The sums stay, and so a wait of any
    /// length finds its start about as sharply as its length needs.
    fn group(&mut self) {
        let blur = |first: &usize| {
            let start = self.start_of(*first);
            length(&(start..self.start_of(first + GROUPED_SLICES))) / length(&(start..self.end()))
        };
        let runs = 0..=self.slices.len() - GROUPED_SLICES;
        let first = runs.min_by(|a, b| blur(a).total_cmp(&blur(b))).unwrap_or_default();
        let span = self.start_of(first)..self.start_of(first + GROUPED_SLICES);
        let (mut end, mut grouped) = (span.start, Vec::new());
        for (cause, time) in largest_causes(self.within(span.clone()), GROUPED_CAUSES) {
            end += Nanos::from_f64(time);
            grouped.push(TaskSlice { end, cause });
        }
        if end < span.end {
            grouped.push(TaskSlice { end: span.end, cause: TaskCause::OTHER });
        }
        self.slices.splice(first..first + GROUPED_SLICES, grouped);
    }
}

/// The `count` causes with the most time among some slices, the most first.
pub fn largest_causes(
    slices: impl Iterator<Item = (Span, TaskCause)>,
    count: usize,
) -> Vec<(TaskCause, f64)> {
    let mut sums = Vec::<(TaskCause, f64)>::new();
    for (span, cause) in slices.collect_vec() {
        match sums.iter_mut().find(|sum| sum.0 == cause) {
            Some(sum) => sum.1 += length(&span),
            None => sums.push((cause, length(&span))),
        }
    }
    costliest(sums, count, |sum| sum.1)
}

#[cfg(test)]
mod tests {
    use pdbg_core::record::NodeId;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::model::task_cause::{Route, Source};

    fn cause(number: u32) -> TaskCause {
        Source::Awaited(NodeId(number)).by(Route::Own)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_history_of_any_length_keeps_the_time_of_each_of_a_few_causes(
            slices in prop::collection::vec((0..5_u32, 1..1_000_000_u64), 1..400),
        ) {
            let (mut history, mut sums) = (TaskHistory::new(Nanos(7)), [0.0; 5]);
            for (number, time) in slices {
                history.push(history.end() + Nanos(time), cause(number));
                sums[number as usize] += time as f64;
            }
            prop_assert!(history.slices.len() <= MAX_TASK_SLICES);
            for (number, sum) in (0..).zip(sums) {
                let own = history.all().filter(|slice| slice.1 == cause(number));
                prop_assert_eq!(own.map(|slice| length(&slice.0)).sum::<f64>(), sum);
            }
        }
    }

    #[test]
    fn a_long_slice_keeps_its_place_among_thousands_of_brief_ones() {
        let mut history = TaskHistory::new(Nanos::ZERO);
        let mut add = |number, time| history.push(history.end() + Nanos(time), cause(number));
        (0..5_000).for_each(|step| add(step % 3, 1_000));
        add(9, 60_000_000);
        (0..50).for_each(|step| add(step % 3, 1_000));
        let late = Nanos(35_000_000)..Nanos(65_000_000);
        assert_eq!(largest_causes(history.within(late), 2), [(cause(9), 30e6)]);
    }
}
