//! The report's rows of probes.

use pdbg_report::{Call, Interval, Probe, Thread, Time, Worker};

use crate::catalog::NodeTarget;
use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::collections::order::Order;
use crate::fold::durations::DurationHistograms;
use crate::model::account::TimeAccount;
use crate::profile::Profile;
use crate::profile::names::probes::ProbeId;

/// For each probe, the sum of the accounts at or below it, and of those at it.
#[derive(Default)]
pub struct ProbeSums(Map<ProbeId, [TimeAccount; 2]>);

impl ProbeSums {
    /// Adds an account that has this path from the root.
    pub fn add(&mut self, path: &[ProbeId], account: &TimeAccount) {
        if account.running > 0.0 || account.totals.allocations > 0 {
            for (depth, &probe) in path.iter().enumerate() {
                let [total, own] = self.0.get_or_default(probe);
                if !path[..depth].contains(&probe) {
                    *total += account;
                }
                if depth + 1 == path.len() {
                    *own += account;
                }
            }
        }
    }
}

/// The entries of a probe that could have been timed.
#[derive(Default)]
struct Entries {
    all: u64,
    /// Those that began a call, and did not go on with one.
    calls: u64,
    are_polls: bool,
}

/// The share of an account's running time that was stalled.
pub fn stall_interval(account: &TimeAccount) -> Interval {
    let running = account.running.max(1.0);
    Interval::of(account.memory / running, account.unjudged / running, account.samples)
}

/// The rows of the probes that are in `call_tree`.
pub fn probe_rows(
    profile: &Profile<'_>,
    call_tree: &[Call],
    sums: &ProbeSums,
    [durations, whole_calls]: [&DurationHistograms; 2],
) -> Vec<Probe> {
    let (probes, run) = (&profile.names.probes, profile.run);
    let zero = Time { memory_ns: call_tree[0].total.memory_ns.map(|_| 0), ..Time::default() };
    let new_row = |id: ProbeId| {
        let (probe, nothing) = (probes.get(id), Default::default());
        let ([total, own], counted) = (sums.0.get(&id).unwrap_or(&nothing), run.counts_allocations);
        Probe {
            name: probe.name.clone(),
            kind: probe.kind,
            file: probe.file.clone(),
            line: probe.line,
            calls: 0,
            iterations: None,
            total: zero,
            own: zero,
            samples: 0,
            self_samples: 0,
            memory_interval: zero.memory_ns.map(|_| stall_interval(total)),
            self_memory_interval: zero.memory_ns.map(|_| stall_interval(own)),
            self_allocations: counted.then_some(own.totals.allocations),
            allocations: counted.then_some(total.totals.allocations),
            allocated_bytes: counted.then_some(total.totals.allocated_bytes),
            suspended_ns: 0,
            percentiles: None,
            polls: None,
            workers: Vec::new(),
            unreliable: probe.sites.iter().any(|site| run.unreliable.contains(site)),
        }
    };
    let mut rows = Map::<ProbeId, (Probe, Entries)>::default();
    let mut open: Vec<ProbeId> = Vec::new();
    for call in &call_tree[1..] {
        let Some(id) = probes.find(&call.probe) else { continue };
        let (row, _) = rows.get_or_insert_with(id, || (new_row(id), Entries::default()));
        open.truncate(call.depth as usize - 1);
        if !open.contains(&id) {
            row.total += call.total;
            row.samples += call.samples;
        }
        open.push(id);
        row.own += call.own;
        row.calls += call.calls;
        row.iterations =
            call.iterations.map(|more| more.saturating_add(row.iterations.unwrap_or(0)));
    }
    for (node, account) in &profile.accounts {
        let node = profile.catalog().node(*node);
        if let NodeTarget::Probe(site) = node.target
            && let Some((row, entries)) = probes.id(site).and_then(|id| rows.get_mut(&id))
        {
            row.self_samples += account.samples;
            row.suspended_ns += account.totals.suspended.0;
            let outermost =
                if node.recursive || node.closure.is_some() { 0 } else { account.entries };
            entries.all += outermost;
            entries.calls += if node.resumed { 0 } else { outermost };
            entries.are_polls |= node.execution.is_async;
        }
    }
    let finish = |(id, (row, entries)): (ProbeId, (Probe, Entries))| {
        let targets =
            probes.get(id).sites.iter().map(|&site| NodeTarget::Probe(site)).collect_vec();
        let each = durations.of(&targets).map(|lengths| lengths.percentiles(entries.all));
        let whole = whole_calls.of(&targets).map(|lengths| lengths.percentiles(entries.calls));
        match entries.are_polls {
            true => Probe { percentiles: whole, polls: each, ..row },
            false => Probe { percentiles: whole.or(each), ..row },
        }
    };
    let mut rows = rows.into_vec().into_iter().map(finish).collect_vec();
    rows.order_by(|a, b| (b.own.total_ns(), &a.name).cmp(&(a.own.total_ns(), &b.name)));
    rows
}

/// The time of a probe that launched work, by the threads that did it.
pub fn worker_rows(probe: &str, threads: &[Thread]) -> Vec<Worker> {
    let of_thread = |thread: &Thread| {
        let mut worker: Option<Worker> = None;
        // A recursive call is already in the total of the one around it.
        let mut counted_below = u32::MAX;
        for call in &thread.call_tree {
            if call.depth <= counted_below {
                counted_below = if call.probe == probe { call.depth } else { u32::MAX };
            }
            match &mut worker {
                _ if call.depth != counted_below => {}
                Some(worker) => {
                    worker.time += call.total;
                    worker.samples += call.samples;
                }
                None => {
                    worker = Some(Worker {
                        thread: thread.name.clone(),
                        time: call.total,
                        samples: call.samples,
                    })
                }
            }
        }
        worker
    };
    threads.iter().filter_map(of_thread).collect_vec()
}
