//! The portable back end's `sampling`, which knows no stacks.

use crate::Nanos;
use crate::call_tree::NodeIndex;
use crate::record::{OffCpuSample, Record, Sample, Unavailable};
use crate::thread::{RawSample, Stamped, ThreadBlock};

#[derive(Default)]
pub(super) struct SleepWatch {
    pub(super) found: Option<Stamped<OffCpuSample<NodeIndex>>>,
}

impl SleepWatch {
    pub(super) fn skip(&mut self, _pause: Nanos) {}

    pub(super) fn sleep(&self, _: &ThreadBlock) -> Option<Stamped<OffCpuSample<NodeIndex>>> {
        None
    }

    pub(super) fn new(_: Nanos) -> Self {
        Self::default()
    }
}

#[derive(Default)]
pub(super) struct StackSampler {
    pub(super) why_no_looks: Option<Unavailable>,
}

impl StackSampler {
    pub(super) fn begin_round(&self) {}

    pub(super) fn complete(&self, raw: RawSample, _: &mut Vec<Record>) -> Sample<NodeIndex> {
        raw.sample
    }

    pub(super) fn look_at_sleepers(
        &self,
        _: Vec<(&ThreadBlock, &mut SleepWatch)>,
        _has_rung: bool,
        _: &mut Vec<Record>,
    ) {
    }
}
