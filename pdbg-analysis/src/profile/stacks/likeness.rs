//! Compares what threads ran by their stacks, where no probe says.

use super::{CallSite, FunctionId, StackProfile};
use crate::collections::map::Map;
use crate::model::charges::{ChargedTo, Charges};
use crate::model::ids::{CodeLocation, SampledStackId};

/// Parts of the names of the functions in which rayon runs a job of a parallel construct.
const RAYON_CONSTRUCTS: [&str; 3] = ["bridge_", "join_context", "rayon_core::scope"];

fn unprobed_samples(notes: &Charges) -> impl Iterator<Item = (SampledStackId, f64)> {
    notes.iter().filter_map(|(target, split)| match target {
        ChargedTo::Sampled(CodeLocation::Unprobed, stack) if split.annotated > 0.0 => {
            Some((stack, split.annotated))
        }
        _ => None,
    })
}

impl StackProfile<'_> {
    /// The time of the first samples outside probes, and how much of it is at the user's lines that
    /// the second have too, with the same callers.
    pub fn in_common(&self, sides: [&Charges; 2]) -> (f64, f64) {
        let mut times = Map::<(Vec<FunctionId>, Option<CallSite>), [f64; 2]>::default();
        for (side, notes) in sides.into_iter().enumerate() {
            for (stack, time) in unprobed_samples(notes) {
                let (frames, chain) = self.chain(stack);
                let is_innermost = |site: &&CallSite| {
                    chain.functions.first() == Some(&self.function(site.function).written_in)
                };
                let line = frames.iter().rfind(is_innermost).copied();
                times.get_or_default((chain.functions, line))[side] += time;
            }
        }
        let shared = times
            .iter()
            .filter(|(key, _)| key.1.is_some())
            .map(|(_, [own, other])| own.min(*other));
        (times.values().map(|time| time[0]).sum(), shared.sum())
    }

    /// The time of the samples outside probes, and how much of it is in rayon's constructs.
    pub fn in_rayon_constructs(&self, notes: &Charges) -> (f64, f64) {
        let (mut all, mut inside) = (0.0, 0.0);
        for (stack, time) in unprobed_samples(notes) {
            let is_construct = |site: &CallSite| {
                RAYON_CONSTRUCTS.iter().any(|part| self.function(site.function).name.contains(part))
            };
            all += time;
            inside += if self.resolve(self.sampled(stack).stack).frames.iter().any(is_construct) {
                time
            } else {
                0.0
            };
        }
        (all, inside)
    }
}
