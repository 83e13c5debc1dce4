//! Accounts for every nanosecond of one thread, by node and by state.
//!
//! Between two checkpoints, the time under each traced call is known exactly, and so is the count
//! of every call that was not traced. Closing the interval divides that time among those calls.

pub mod estimate;
pub mod interval;
pub mod off_cpu;

use pdbg_core::Nanos;
use pdbg_core::record::{CpuUsage, NodeId, NodeTotals};

use self::estimate::CallTimeEstimate;
use self::interval::CheckpointInterval;
use self::off_cpu::OffCpuTime;
use crate::catalog::Catalog;
use crate::collections::map::Map;
use crate::collections::span::Span;
use crate::model::account::TimeAccount;
use crate::model::segment::PathSegment;
use crate::thresholds::*;

#[derive(Clone, Default)]
struct NodeLedger {
    account: TimeAccount,
    estimate: CallTimeEstimate,
    /// Its place in the open interval, if it has one.
    row: Option<usize>,
    /// Where the thread was last seen asleep, under a traced call of this node.
    blocked_in: Option<NodeId>,
    /// The samples that have found the thread running here since it first slept, and whether any has
    /// found it asleep here.
    running_samples: u64,
    has_slept: bool,
    /// Readings are too far apart to place a sleep, so only samples can.
    needs_a_sleeping_sample: bool,
}

impl NodeLedger {
    /// Whether samples have never found the thread asleep here, and would have.
    fn is_awake(&self) -> bool {
        !self.has_slept
            && (self.running_samples >= MIN_EVIDENCE_TICKS || self.needs_a_sleeping_sample)
    }
}

type NodeLedgers = Map<NodeId, NodeLedger>;

#[derive(Clone)]
pub struct TimeLedger {
    nodes: NodeLedgers,
    /// The innermost traced call.
    base: NodeId,
    interval: CheckpointInterval,
    off_cpu: OffCpuTime,
    /// The thread has been found asleep, which shows that its sleeps can be seen.
    has_slept: bool,
}

impl TimeLedger {
    pub fn new(start: Nanos) -> Self {
        Self {
            nodes: NodeLedgers::default(),
            base: NodeId::ROOT,
            interval: CheckpointInterval::new(start),
            off_cpu: OffCpuTime::default(),
            has_slept: false,
        }
    }

    /// The thread is inside the traced calls that it was in at the end of an `earlier` ledger.
    pub fn go_on_from(&mut self, earlier: &Self) {
        self.base = earlier.base;
    }

    /// The time of the last event.
    pub fn now(&self) -> Nanos {
        self.interval.now()
    }

    pub fn enter(&mut self, at: Nanos, node: NodeId) {
        self.interval.pass(at, self.base, &mut self.nodes);
        self.interval.row(node, &mut self.nodes).exact_entries += 1;
        self.base = node;
    }

    pub fn leave(&mut self, at: Nanos, node: NodeId, back_to: NodeId, took: Nanos) {
        self.interval.pass(at, node, &mut self.nodes);
        self.nodes.get_or_default(node).estimate.timed(took);
        self.base = back_to;
    }

    pub fn timed(&mut self, at: Nanos, node: NodeId, took: Nanos, catalog: &Catalog) {
        let is_call = catalog.object_at(node).is_none();
        if is_call && took >= LONG_CALL {
            self.interval.pass(at - took, self.base, &mut self.nodes);
            self.interval.pass(at, node, &mut self.nodes);
            self.interval.row(node, &mut self.nodes).exact_entries += 1;
            // It is charged in full here, so an outlier leaves no excess for other calls.
            self.nodes.get_or_default(node).estimate.update_mean(took);
        } else {
            self.interval.pass(at, self.base, &mut self.nodes);
            self.nodes.get_or_default(node).estimate.timed(took);
        }
    }

    pub fn count(&mut self, node: NodeId, entries: u64, untraced_wait: Nanos, is_idle: bool) {
        let row = self.interval.row(node, &mut self.nodes);
        row.entries += entries;
        row.untraced_wait += untraced_wait;
        row.is_idle |= is_idle;
        let account = &mut self.nodes.get_or_default(node).account;
        account.entries += entries;
        account.wait += untraced_wait;
        account.untraced_wait += untraced_wait;
        self.off_cpu.waited(untraced_wait);
    }

    pub fn add_totals(&mut self, node: NodeId, totals: &NodeTotals) {
        let ledger = self.nodes.get_or_default(node);
        ledger.account.totals += totals;
        if totals.estimated > Nanos::ZERO {
            ledger.estimate.assume(ledger.account.totals.estimated, ledger.account.entries);
        }
    }

    /// The sampler found the thread running in `node`.
    pub fn sampled(&mut self, node: NodeId, weight: Nanos) {
        let row = self.interval.row(node, &mut self.nodes);
        row.sampled += weight.as_f64();
        row.samples += 1;
        self.nodes.get_or_default(node).running_samples += u64::from(self.has_slept);
    }

    /// The collector found the thread asleep in `node`, outside its waits.
    pub fn found_asleep(&mut self, node: NodeId, catalog: &Catalog) {
        self.has_slept = true;
        // A call that is only counted has its time in that of one above it.
        catalog.path(node).take_while(|&above| above != self.base).chain([self.base]).for_each(
            |node| {
                self.nodes.get_or_default(node).has_slept = true;
            },
        );
    }

    /// The collector found the thread in `node`.
    pub fn seen(&mut self, node: NodeId) {
        self.interval.row(node, &mut self.nodes).observations += 1;
    }

    pub fn run_delay(&mut self, delay: Nanos) {
        self.off_cpu.run_delay(delay);
    }

    pub fn paused(&mut self, span: &Span) {
        self.off_cpu.paused(span);
    }

    pub fn lost(&mut self) {
        self.interval.lost = true;
    }

    /// The thread has waited at `node`, from the end of the last interval up to `until`.
    pub fn waited(&mut self, until: Nanos, node: NodeId, catalog: &Catalog) {
        let length = until - self.now();
        self.nodes.get_or_default(node).account.wait += length;
        self.nodes.get_or_default(catalog.node(node).parent).account.sync += length.as_f64();
        self.off_cpu.waited(length);
        self.interval.restart(until);
    }

    /// Ends the interval `at` a checkpoint, where the innermost probe was `current`.
    pub fn close(
        &mut self,
        at: Nanos,
        current: Option<NodeId>,
        usage: Option<CpuUsage>,
        catalog: &Catalog,
    ) -> PathSegment {
        if let Some(current) = current.filter(|_| self.interval.lost) {
            // The end of the traced call may be among what was lost.
            let is_open = |node: &NodeId| catalog.path(current).any(|open| open == *node);
            self.base = catalog.path(self.base).find(is_open).unwrap_or(NodeId::ROOT);
        }
        self.interval.pass(at, self.base, &mut self.nodes);
        if let Some(usage) = usage {
            self.off_cpu.read(self.now(), usage);
        }
        if let Some(current) = current {
            self.interval.descend(self.base, current, catalog, &mut self.nodes);
        }
        let is_thinned = self.has_slept && catalog.thinning_now.of_waits() > 1;
        for node in self.interval.nodes() {
            self.nodes.get_or_default(node).needs_a_sleeping_sample = is_thinned;
        }
        self.interval.close(&mut self.off_cpu, catalog, &mut self.nodes)
    }

    /// The recent mean of the calls or holds that were timed at `node`, in nanoseconds.
    pub fn usual_length(&self, node: NodeId) -> Option<f64> {
        self.nodes.get(&node)?.estimate.usual()
    }

    /// The nodes that the thread has been at.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.nodes.keys().copied()
    }

    pub fn accounts(&self) -> impl Iterator<Item = (NodeId, &TimeAccount)> {
        self.nodes.iter().map(|(node, ledger)| (*node, &ledger.account))
    }

    pub fn into_accounts(self) -> Map<NodeId, TimeAccount> {
        self.nodes.into_vec().into_iter().map(|(node, ledger)| (node, ledger.account)).collect()
    }
}
