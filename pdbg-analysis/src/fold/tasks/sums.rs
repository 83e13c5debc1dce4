//! What is kept of tasks once their histories are gone. Times in `f64` are nanoseconds.

use pdbg_core::Nanos;
use pdbg_core::record::{NodeId, SiteId};

use super::bursts::StartBursts;
use super::history::TaskHistory;
use super::requests::RequestBands;
use crate::collections::map::Map;
use crate::collections::span::{Span, length};
use crate::model::charges::Charges;
use crate::model::ids::{CodeLocation, SampledStackId};
use crate::model::task_cause::{BriefStretch, CauseTimes};

#[derive(Clone, Default)]
pub struct TaskSums {
    /// By the node of the `await`.
    pub waits: Map<NodeId, WaitSum>,
    /// The waits for a worker.
    pub ready: WaitSum,
    /// By the outermost probe.
    pub kinds: Map<CodeLocation, TaskKindSum>,
    pub requests: Map<SiteId, RequestBands>,
    /// The stretches of polls that were long enough to be placed, by the code that ran for most of each.
    pub long_polls: Map<CodeLocation, Stalls>,
    pub bursts: StartBursts,
    /// The runs of samples in which a thread never left its core, shared out among their stacks.
    pub unbroken_runs: Map<SampledStackId, Stalls>,
    /// The samples of all placed stretches, by their location.
    pub samples: Map<CodeLocation, Charges>,
    pub brief_samples: Map<BriefStretch, Charges>,
    /// The threads that have polled tasks.
    pub pollers: u64,
    /// The wakes that were seen, and the polls that were not a future's first.
    pub wakes: u64,
    pub resumptions: u64,
}

/// The time that is covered by any of some spans, which come in the order of their ends.
#[derive(Clone, Copy, Default)]
pub struct Coverage {
    pub time: f64,
    until: Nanos,
}

impl Coverage {
    pub fn add(&mut self, span: &Span) {
        self.time += length(&(span.start.max(self.until)..span.end));
        self.until = self.until.max(span.end);
    }
}

#[derive(Clone, Default)]
pub struct WaitSum {
    pub count: u64,
    pub causes: CauseTimes,
    /// The time in which any of these waits went on.
    pub covered: Coverage,
    /// The node of the latest wake.
    pub woken_at: NodeId,
}

impl WaitSum {
    pub fn add(&mut self, wait: &TaskHistory) {
        self.count += 1;
        self.covered.add(&(wait.start..wait.end()));
        wait.all().for_each(|(span, cause)| self.causes.add(cause, length(&span)));
    }
}

/// The lives of all the tasks that have one outermost probe.
#[derive(Clone, Default)]
pub struct TaskKindSum {
    pub causes: CauseTimes,
    /// The time in which any of them lived.
    pub covered: Coverage,
    /// How many have been seen, and how many of those ran to their end.
    pub seen: u64,
    pub finished: u64,
}

/// The times for which some code kept a worker.
#[derive(Clone, Copy, Default)]
pub struct Stalls {
    pub count: f64,
    pub time: f64,
    pub longest: f64,
}

impl Stalls {
    /// Adds this `share` of a stall of some `length`.
    pub fn add(&mut self, length: f64, share: f64) {
        self.count += share;
        self.time += share * length;
        self.longest = self.longest.max(length);
    }
}
