//! Finds the functions behind a cause, from the stacks that were sampled in it.

use pdbg_core::record::NodeId;
use pdbg_report::{Cause, Function};

use super::Names;
use crate::catalog::function_names::last_segment;
use crate::collections::CollectVec;
use crate::model::charges::{ChargedTo, Charges};
use crate::model::ids::{CodeLocation, SampledStackId};
use crate::profile::stacks::culprit::CulpritCode;
use crate::thresholds::*;

impl Names<'_> {
    /// The code that the annotations among `notes` put a cause down to. Where a hidden lock's holds
    /// have too few samples, that is the code that released it.
    pub fn culprit(&self, cause: &Cause, notes: &Charges) -> Option<CulpritCode> {
        let mut sampled = Vec::new();
        for (target, split) in notes.iter() {
            if let ChargedTo::Sampled(location, stack) = target
                && self.probe(location) == cause.probe
            {
                sampled.push((stack, split.annotated));
            }
        }
        // A brief cause has few samples, and they are enough if they cover most of it.
        let tick = self.catalog.machine().tick.as_f64();
        let least = self.least_evidence().min((cause.ns as f64 / 2.0).max(2.0 * tick));
        self.stacks.culprit(sampled, least).or_else(|| {
            let is_unprobed = self.probes.named(&cause.probe).is_none();
            self.stacks.culprit(self.wakers(notes, true), 0.0).filter(|_| is_unprobed)
        })
    }

    /// The code that slept at `location`, outside the waits that are measured.
    pub fn sleeper(&self, location: CodeLocation) -> Option<CulpritCode> {
        let is_there = |node: NodeId| {
            self.catalog.object_at(node).is_none() && self.catalog.location(node) == location
        };
        let mut asleep = Vec::new();
        for &((stack, node, _), weight) in &self.stacks.samples.weights {
            if self.stacks.sampled(stack).is_asleep && is_there(node) {
                asleep.push((stack, weight.time));
            }
        }
        self.stacks.culprit(asleep, self.least_evidence())
    }

    /// The time that samples must stand for to name a function.
    pub fn least_evidence(&self) -> f64 {
        self.catalog.machine().tick.times(MIN_EVIDENCE_TICKS).as_f64()
    }

    /// The stack that ended most of some waiting.
    pub fn waker(&self, notes: &Charges) -> Vec<Function> {
        let most = self.wakers(notes, false).into_iter().max_by(|a, b| a.1.total_cmp(&b.1));
        let most = most.filter(|most| most.1 >= MIN_LOCATED_WAITS.as_f64());
        most.map(|(stack, _)| self.stacks.below_own_code(stack)).unwrap_or_default()
    }

    fn wakers(&self, notes: &Charges, only_releases: bool) -> Vec<(SampledStackId, f64)> {
        let stack = |node| self.stacks.of_site.get(&self.catalog.node(node).site).copied();
        let wakers = notes.iter().filter_map(|(target, split)| match target {
            ChargedTo::Waker { node, is_release } if is_release || !only_releases => {
                Some((stack(node)?, split.annotated))
            }
            _ => None,
        });
        wakers.collect_vec()
    }

    /// Whether some `code` says more than the name of the `probe` that it ran in.
    pub fn says_more(&self, code: &CulpritCode, probe: &str) -> bool {
        // If the function has a probe of its own, this probe's code was only inlined into it.
        self.probes.named(&code.function).is_none()
            && self
                .probes
                .named(probe)
                .is_none_or(|probe| last_segment(&probe.function) != last_segment(&code.function))
    }
}
