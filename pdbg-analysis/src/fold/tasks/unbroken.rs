//! Finds the runs of samples in which a thread never left its core. Without probes, only those show a
//! long poll.

use pdbg_core::Nanos;

use super::sums::TaskSums;
use crate::model::charges::{ChargedTo, Charges, TimeByState};
use crate::thresholds::*;

#[derive(Clone, Default)]
pub(super) struct UnbrokenRun {
    until: Nanos,
    samples: Charges,
}

impl UnbrokenRun {
    /// Takes in a sample that stands for this much running `time`. After a break, that may have been any
    /// number of brief runs.
    pub(super) fn sampled(&mut self, at: Nanos, note: ChargedTo, time: f64, sums: &mut TaskSums) {
        if time < DOMINANT_SHARE * (at - std::mem::replace(&mut self.until, at)).as_f64() {
            return self.end(sums);
        }
        self.samples.add(note, TimeByState::annotated(time));
        self.samples.keep_within(MAX_CHARGES);
    }

    pub(super) fn end(&mut self, sums: &mut TaskSums) {
        let samples = std::mem::take(&mut self.samples);
        let length = samples.sum().annotated;
        for (note, split) in samples.iter().filter(|_| length >= MIN_STALL.as_f64()) {
            if let ChargedTo::Sampled(_, stack) = note {
                sums.unbroken_runs.get_or_default(stack).add(length, split.annotated / length);
            }
        }
    }
}
