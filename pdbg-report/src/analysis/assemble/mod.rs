//! Puts the report together, once every thread has ended.

mod causes;
mod findings;
mod notes;
mod probes;
mod tree;

use std::collections::BTreeMap;

use pdbg_core::Nanos;
use pdbg_core::record::{NodeId, RunFacts};

use self::probes::Probes;
use self::tree::Tree;
use super::Analysis;
use super::catalog::{ObjectId, Target};
use super::ledger::Account;
use crate::{FORMAT, Memory, Object, Overhead, Report, Thread};

pub(super) fn report(mut analysis: Analysis, run: &RunFacts) -> Report {
    analysis.threads.rows.sort_by_key(|row| row.first);
    let Analysis { catalog, threads, stalls, .. } = &analysis;
    let no_memory = notes::why_no_memory(run, stalls);
    let names = Probes::new(catalog);

    let mut accounts = BTreeMap::<NodeId, Account>::new();
    let mut all = Tree::new(no_memory.is_none());
    let mut rows = Vec::new();
    for row in &threads.rows {
        let mut tree = Tree::new(no_memory.is_none());
        for (&node, account) in &row.accounts {
            *accounts.entry(node).or_default() += account;
            tree.add(node, account, catalog, &names);
            all.add(node, account, catalog, &names);
        }
        let call_tree = tree.into_calls(catalog, &names);
        let (time, samples) = (call_tree[0].total, call_tree[0].samples);
        rows.push(Thread { name: row.name.clone(), count: row.count, time, samples, call_tree });
    }
    let call_tree = all.into_calls(catalog, &names);
    let classes = analysis.waits.classes.finish(&accounts, catalog);
    let waits = causes::wait_classes(&classes, catalog, &names);

    let mut report = Report {
        format: FORMAT,
        recorded: true,
        program: run.program.clone(),
        wall_ns: (run.end - run.start).0,
        cores: run.cores,
        time: call_tree[0].total,
        idle_ns: waits.iter().filter(|class| class.idle).map(|class| class.wait_ns).sum(),
        memory: Memory {
            samples: stalls.samples - stalls.undecoded,
            page_fault_ns: Nanos::from_f64(
                accounts.values().map(|account| account.page_faults).sum(),
            )
            .0,
            unavailable: no_memory,
        },
        threads: rows,
        probes: names.rows(&call_tree, &accounts, &analysis, run),
        call_tree,
        objects: objects(&accounts, &analysis),
        waits,
        findings: Vec::new(),
        notes: Vec::new(),
        overhead: overhead(run),
    };
    if run.events.is_none() {
        report.findings = findings::find(&report, &classes, &analysis, &names);
    }
    report.notes = notes::notes(&report, run, stalls);
    report
}

fn objects(
    accounts: &BTreeMap<NodeId, Account>,
    Analysis { catalog, durations, .. }: &Analysis,
) -> Vec<Object> {
    // The account of every use, and apart, the number of operations among its entries.
    let mut uses = BTreeMap::<ObjectId, (Account, u64)>::new();
    for (&node, account) in accounts {
        if let Some(object) = catalog.object_at(node) {
            let (sum, operations) = uses.entry(object).or_default();
            *sum += account;
            *operations += if catalog.node(node).resumed { 0 } else { account.entries };
        }
    }
    let row = |(id, (account, operations)): (ObjectId, (Account, u64))| {
        let info = catalog.object(id);
        let holds = durations.of([Target::Object(id)]);
        let held =
            holds.as_ref().map_or(account.totals.estimated, |holds| holds.sum(account.entries));
        Object {
            name: info.name.clone(),
            kind: info.kind,
            file: info.file.clone(),
            line: info.line,
            operations,
            waits: account.totals.waits,
            wait_ns: account.wait.0,
            hold_ns: info.kind.is_lock().then_some(held.0),
            holds: holds.map(|holds| holds.percentiles(account.entries)),
        }
    };
    let mut objects: Vec<_> = uses.into_iter().map(row).collect();
    objects.sort_by(|a, b| {
        (b.wait_ns, b.operations, &a.name).cmp(&(a.wait_ns, a.operations, &b.name))
    });
    objects
}

fn overhead(run: &RunFacts) -> Overhead {
    let costs = run.costs;
    let calls = costs.counts as f64 * costs.per_count + costs.timings as f64 * costs.per_timing;
    let estimated = Nanos::from_f64(calls) + costs.checkpoints + costs.collector;
    Overhead { estimated_ns: estimated.0, lost_events: run.lost_events }
}
