//! Charges the sampled memory stalls to the threads' accounts.

use pdbg_core::record::{KernelWork, NodeId};

use crate::catalog::Catalog;
use crate::collections::map::Map;
use crate::fold::ended_threads::ThreadRow;
use crate::fold::memory::MemoryStalls;
use crate::fold::memory::tables::{StallTables, StallTotals};
use crate::fold::stacks::SampledStack;
use crate::model::account::TimeAccount;
use crate::thresholds::*;

/// What the samples showed of memory.
pub struct StallProfile {
    pub tables: StallTables,
    /// The time of stalls for each nanosecond that their samples stand for.
    pub scale: f64,
    pub samples: u64,
    pub undecoded: u64,
    /// The time that samples in spin loops stand for.
    pub spinning: f64,
    /// Whether the stalls are long enough to be worth the reading of line tables.
    pub are_located: bool,
}

impl StallProfile {
    pub fn new(stalls: &mut MemoryStalls, threads: &mut [ThreadRow], catalog: &Catalog) -> Self {
        let MemoryStalls { samples, undecoded, spinning, .. } = *stalls;
        let tables = std::mem::take(&mut stalls.tables);
        let (mut of_all, mut sampled) = (Map::<NodeId, StallTotals>::default(), 0.0);
        for nodes in tables.nodes.values() {
            for &(node, totals) in nodes {
                *of_all.get_or_default(node) += totals;
                sampled += totals.stalled;
            }
        }
        let (mut stalled, mut running) = (0.0, 0.0);
        for row in threads {
            charge(row, tables.nodes.get(&row.first), &of_all);
            stalled += row.accounts.values().map(|account| account.memory).sum::<f64>();
            running += row.total.running;
        }
        let least = catalog.machine().tick.times(MIN_EVIDENCE_TICKS).as_f64();
        let are_located = stalled >= least.max(MIN_LOCATED_STALL_SHARE * running);
        let scale = if stalled > 0.0 { stalled / sampled } else { 1.0 };
        Self { tables, scale, samples, undecoded, spinning, are_located }
    }

    /// The share of a stack's running time that was stalled.
    pub fn share_of(&self, stack: SampledStack) -> f64 {
        match (stack.kernel, self.tables.stacks.get(&stack.stack)) {
            (Some(KernelWork::PageFault), _) => 1.0,
            (None, Some((totals, _))) if totals.all > totals.faulted => {
                (totals.stalled - totals.faulted) / (totals.all - totals.faulted)
            }
            _ => 0.0,
        }
    }
}

/// Gives each node's running time the share of stalls that its samples have. A thread that lives
/// for less than a tick may have no samples of its `own`, and then those of all threads serve.
fn charge(
    row: &mut ThreadRow,
    own: Option<&Map<NodeId, StallTotals>>,
    of_all: &Map<NodeId, StallTotals>,
) {
    // An account may be one of the pieces of the node's `whole` running time.
    let charge = |node: NodeId, account: &mut TimeAccount, whole: f64| {
        let own = own.and_then(|own| own.get(&node));
        if let Some(totals) = own.or(of_all.get(&node)).filter(|totals| totals.all > 0.0) {
            let part = if whole > 0.0 { account.running / whole } else { 1.0 };
            account.samples = own.map_or(0, |own| (own.samples as f64 * part).round() as u64);
            account.memory = account.running * totals.stalled / totals.all;
            account.page_faults = account.running * totals.faulted / totals.all;
            account.unjudged = account.running * totals.unjudged / totals.all;
        }
    };
    for (&(_, node), piece) in row.by_launcher.iter_mut() {
        charge(node, piece, row.accounts.get(&node).map_or(0.0, |whole| whole.running));
    }
    row.accounts.iter_mut().for_each(|(&node, account)| charge(node, account, account.running));
}
