//! Sums the sampled call stacks, by node and by period.

use pdbg_core::Nanos;
use pdbg_core::record::{KernelWork, NodeId, StackId};

use crate::collections::map::Map;
use crate::model::ids::SampledStackId;
use crate::thresholds::*;

/// A stack, and what its thread did at the end of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SampledStack {
    pub stack: StackId,
    pub kernel: Option<KernelWork>,
    pub is_asleep: bool,
    pub is_in_recorder: bool,
}

/// Some samples, and the nanoseconds that they stand for.
#[derive(Clone, Copy, Default)]
pub struct SampleWeight {
    pub time: f64,
    pub samples: u64,
}

/// The number of one of the run's equal periods.
pub type PeriodIndex = u32;

#[derive(Clone, Default)]
pub struct StackSamples {
    ids: Map<SampledStack, SampledStackId>,
    /// By id.
    pub stacks: Vec<SampledStack>,
    pub weights: Map<(SampledStackId, NodeId, PeriodIndex), SampleWeight>,
    origin: Option<Nanos>,
    doublings: u32,
}

impl StackSamples {
    /// The first call fixes when the first period begins.
    pub fn begin(&mut self, at: Nanos) {
        self.origin.get_or_insert(at);
    }

    pub fn period_length(&self) -> Nanos {
        Nanos(FIRST_STACK_PERIOD_NS << self.doublings)
    }

    pub fn id(&mut self, stack: SampledStack) -> SampledStackId {
        *self.ids.get_or_insert_with(stack, || {
            self.stacks.push(stack);
            SampledStackId(self.stacks.len() as u32 - 1)
        })
    }

    /// Adds a sample. When there is no more room, the periods get longer first, and only once there
    /// is one do new stacks count as unknown.
    pub fn add(
        &mut self,
        stack: SampledStack,
        node: NodeId,
        at: Nanos,
        weight: f64,
    ) -> SampledStackId {
        let mut period = (at - self.origin.unwrap_or(at)).0 / self.period_length().0;
        while period >= STACK_PERIODS || (period > 0 && self.weights.len() >= MAX_STACK_WEIGHTS) {
            for ((id, node, period), weight) in std::mem::take(&mut self.weights).into_vec() {
                self.add_weight((id, node, period / 2), weight);
            }
            (self.doublings, period) = (self.doublings + 1, period / 2);
        }
        let (id, period) = (self.id(stack), period as PeriodIndex);
        let fits = self.weights.len() < MAX_STACK_WEIGHTS
            || self.weights.contains_key(&(id, node, period));
        let kept =
            if fits { id } else { self.id(SampledStack { stack: StackId::UNKNOWN, ..stack }) };
        self.add_weight((kept, node, period), SampleWeight { time: weight, samples: 1 });
        id
    }

    fn add_weight(&mut self, key: (SampledStackId, NodeId, PeriodIndex), more: SampleWeight) {
        let weight = self.weights.get_or_default(key);
        weight.time += more.time;
        weight.samples += more.samples;
    }
}
