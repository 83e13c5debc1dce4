//! Turns accounts by node into a call tree by name.

use pdbg_core::Nanos;
use pdbg_core::record::NodeId;
use pdbg_report::{Call, ObjectUse, ProbeKind, Time, no_probe};

use crate::catalog::{Catalog, NodeTarget};
use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::collections::order::Order;
use crate::model::account::TimeAccount;
use crate::model::ids::ObjectId;
use crate::profile::names::probes::{ProbeId, ProbeNames};

#[derive(Default)]
struct TreeNode {
    probe: Option<ProbeId>,
    parent: usize,
    children: Vec<usize>,
    calls: u64,
    iterations: u64,
    own: Time,
    total: Time,
    samples: u64,
    /// Operations, waits and the time of those.
    uses: Map<ObjectId, (u64, u64, Nanos)>,
}

pub struct CallTree {
    /// The root is first, and a parent comes before its children.
    entries: Vec<TreeNode>,
    children: Map<(usize, ProbeId), usize>,
    zero: Time,
}

impl CallTree {
    pub fn new(has_memory: bool) -> Self {
        let zero = Time { memory_ns: has_memory.then_some(0), ..Time::default() };
        let entries = vec![TreeNode { own: zero, ..TreeNode::default() }];
        Self { entries, children: Map::default(), zero }
    }

    pub fn add(&mut self, id: NodeId, path: &[ProbeId], account: &TimeAccount, catalog: &Catalog) {
        let node = catalog.node(id);
        let calls = if node.resumed { 0 } else { account.entries };
        let index = self.entry_at(path);
        let entry = &mut self.entries[index];
        if let NodeTarget::Object(object) = node.target {
            let (operations, waits, wait) = entry.uses.get_or_default(catalog.row_of(object));
            *operations += calls;
            *waits += account.totals.waits;
            *wait += account.wait;
            return;
        }
        entry.own += account.to_time(self.zero.memory_ns.is_some());
        entry.calls += calls;
        entry.iterations = entry.iterations.saturating_add(account.totals.iterations);
        entry.samples += account.samples;
    }

    /// The index of the node at the end of a path.
    fn entry_at(&mut self, path: &[ProbeId]) -> usize {
        path.iter().fold(0, |parent, &probe| {
            let next = self.entries.len();
            let index = *self.children.get_or_insert((parent, probe), next);
            if index == next {
                let (probe, own) = (Some(probe), self.zero);
                self.entries.push(TreeNode { probe, parent, own, ..TreeNode::default() });
                self.entries[parent].children.push(index);
            }
            index
        })
    }

    pub fn into_calls(self, catalog: &Catalog, probes: &ProbeNames) -> Vec<Call> {
        let mut entries = self.entries;
        for index in (0..entries.len()).rev() {
            let entry = &mut entries[index];
            entry.total += entry.own;
            let TreeNode { parent, total, samples, .. } = *entry;
            if index > 0 {
                entries[parent].total += total;
                entries[parent].samples += samples;
            }
        }
        let name = |entry: &TreeNode| {
            entry.probe.map_or(no_probe::UNPROBED, |probe| &probes.get(probe).name)
        };
        let mut calls = Vec::with_capacity(entries.len());
        let mut to_visit = vec![(0, 0)];
        while let Some((index, depth)) = to_visit.pop() {
            let entry = &entries[index];
            let is_loop =
                entry.probe.is_some_and(|probe| probes.get(probe).kind == ProbeKind::Loop);
            let uses = entry.uses.iter().map(|&(object, (operations, waits, wait))| {
                let info = catalog.object(object);
                ObjectUse {
                    object: info.name.clone(),
                    kind: info.kind,
                    operations,
                    waits,
                    wait_ns: wait.0,
                }
            });
            let mut objects = uses.collect_vec();
            objects.order_by(|a, b| (b.wait_ns, &a.object).cmp(&(a.wait_ns, &b.object)));
            calls.push(Call {
                probe: name(entry).to_owned(),
                depth,
                calls: entry.calls,
                iterations: is_loop.then_some(entry.iterations),
                total: entry.total,
                own: entry.own,
                samples: entry.samples,
                objects,
            });
            let mut children = entry.children.clone();
            children.order_by_key(|&child| {
                (entries[child].total.total_ns(), std::cmp::Reverse(name(&entries[child])))
            });
            to_visit.extend(children.into_iter().map(|child| (child, depth + 1)));
        }
        calls
    }
}
