//! Writes as much of a report as a page has room for, without copying it. Every table is sorted, so
//! its last rows are the ones to leave out.

use crate::figures::count;
use crate::json::{ToJson, Writer};
use crate::rows::{first, sorted_indexes};
use crate::{Call, Report, StackNode, Stacks, Thread, Time, json_object, no_probe};

pub(super) const MAX_PROBES: usize = 10_000;
/// The most rows of each other table.
pub(super) const MAX_ROWS: usize = 2_000;
/// The most nodes of one call tree, and of all threads' own trees together.
const MAX_TREE_NODES: usize = 12_000;
const MAX_ALL_THREADS_NODES: usize = 16_000;
/// One run has fewer. A merged report may have more.
const MAX_STACK_NODES: usize = 50_000;
/// Each thread may keep this many nodes, however many threads there are.
const MIN_THREAD_NODES: usize = 8;

fn max_thread_nodes(report: &Report) -> usize {
    (MAX_ALL_THREADS_NODES / report.threads.len().max(1)).clamp(MIN_THREAD_NODES, MAX_TREE_NODES)
}

/// A sentence on each table of `report` that a [`TrimmedReport`] cuts.
pub(super) fn left_out(report: &Report) -> Vec<String> {
    let mut largest_tree = 0;
    for thread in &report.threads {
        largest_tree = largest_tree.max(thread.call_tree.len());
    }
    let tables = [
        ("calls in the call tree", MAX_TREE_NODES, report.call_tree.len()),
        ("calls in each thread's own tree", max_thread_nodes(report), largest_tree),
        ("probes", MAX_PROBES, report.probes.len()),
        ("functions", MAX_ROWS, report.functions.len()),
        ("nodes of the stacks", MAX_STACK_NODES, report.stacks.nodes.len()),
        ("objects", MAX_ROWS, report.objects.len()),
        ("classes of waits", MAX_ROWS, report.waits.len()),
        ("waits of tasks", MAX_ROWS, report.task_waits.len()),
        ("rows of waiters", MAX_ROWS, report.waiting.len()),
        ("kinds of request", MAX_ROWS, report.requests.len()),
        ("lines that stalled", MAX_ROWS, report.lines.len()),
        ("rows of data", MAX_ROWS, report.data.len()),
        ("cache lines", MAX_ROWS, report.cache_lines.len()),
        ("parts of the critical path", MAX_ROWS, report.critical_path.len()),
        ("transactions", MAX_ROWS, report.transactions.len()),
        ("conflicts", MAX_ROWS, report.conflicts.len()),
        ("findings", MAX_ROWS, report.findings.len()),
        ("threads", MAX_ROWS, report.threads.len()),
    ];
    let mut sentences = Vec::new();
    for &(what, max, all) in &tables {
        if all > max {
            let (max, all) = (count(max as u64), count(all as u64));
            sentences.push(format!("This page has {max} of up to {all} {what}. The JSON has all."));
        }
    }
    sentences
}

/// Has the JSON of a report, less the rows that do not fit. A test checks that no field is missing.
pub(super) struct TrimmedReport<'a>(pub(super) &'a Report);

impl ToJson for TrimmedReport<'_> {
    fn write_json(&self, out: &mut Writer) {
        let report = self.0;
        json_object!(out, "Report" {
            format: report.format,
            recorded: report.recorded,
            cut_short: report.cut_short,
            program: report.program,
            benchmark: report.benchmark,
            wall_ns: report.wall_ns,
            window_start_ns: report.window_start_ns,
            ongoing: report.ongoing,
            children_ns: report.children_ns,
            cores: report.cores,
            verdict: report.verdict,
            capacity: report.capacity,
            capacity_period_ns: report.capacity_period_ns,
            time: report.time,
            idle_ns: report.idle_ns,
            memory: report.memory,
            threads: TrimmedThreads(report),
            probes: *first(&report.probes, MAX_PROBES),
            call_tree: TrimmedTree { nodes: &report.call_tree, max_nodes: MAX_TREE_NODES },
            functions: *first(&report.functions, MAX_ROWS),
            kernel: *first(&report.kernel, MAX_ROWS),
            stacks: TrimmedStacks(&report.stacks),
            objects: *first(&report.objects, MAX_ROWS),
            waits: *first(&report.waits, MAX_ROWS),
            task_waits: *first(&report.task_waits, MAX_ROWS),
            waiting: *first(&report.waiting, MAX_ROWS),
            requests: *first(&report.requests, MAX_ROWS),
            lines: *first(&report.lines, MAX_ROWS),
            data: *first(&report.data, MAX_ROWS),
            cache_lines: *first(&report.cache_lines, MAX_ROWS),
            critical_path: *first(&report.critical_path, MAX_ROWS),
            efficiency: report.efficiency,
            transactions: *first(&report.transactions, MAX_ROWS),
            conflicts: *first(&report.conflicts, MAX_ROWS),
            findings: *first(&report.findings, MAX_ROWS),
            scaling: report.scaling,
            timeline: report.timeline,
            notes: report.notes,
            overhead: report.overhead,
        });
    }
}

struct TrimmedThreads<'a>(&'a Report);

impl ToJson for TrimmedThreads<'_> {
    fn write_json(&self, out: &mut Writer) {
        out.push("[");
        for Thread { name, count, time, samples, call_tree } in first(&self.0.threads, MAX_ROWS) {
            let tree = TrimmedTree { nodes: call_tree, max_nodes: max_thread_nodes(self.0) };
            out.item();
            json_object!(out, "Thread" {
                name: *name, count: *count, time: *time, samples: *samples, call_tree: tree
            });
        }
        out.push("]");
    }
}

/// The longest nodes of the stacks. The time of the others is their callers'.
struct TrimmedStacks<'a>(&'a Stacks);

impl ToJson for TrimmedStacks<'_> {
    fn write_json(&self, out: &mut Writer) {
        let Stacks { samples, complete, period_ns, frames, nodes } = self.0;
        if nodes.len() <= MAX_STACK_NODES {
            return self.0.write_json(out);
        }
        // From the end, `below[depth]` is the time of the nodes at that depth since their caller.
        let (mut totals, mut below) = (vec![0; nodes.len()], Vec::<u64>::new());
        for (total, node) in totals.iter_mut().zip(nodes).rev() {
            let depth = node.depth as usize;
            below.resize(below.len().max(depth + 2), 0);
            *total = std::mem::take(&mut below[depth + 1])
                .saturating_add(node.own.unwrap_or_default().total_ns());
            below[depth] = below[depth].saturating_add(*total);
        }
        let least =
            totals[sorted_indexes(nodes.len(), &|index| u64::MAX - totals[index])[MAX_STACK_NODES]];
        let (mut kept, mut callers) = (Vec::<StackNode>::new(), Vec::new());
        for (node, total) in nodes.iter().zip(totals) {
            callers.truncate(node.depth as usize);
            if total > least {
                callers.push(kept.len());
                kept.push(node.clone());
            } else if let (Some(&caller), Some(own)) = (callers.last(), node.own) {
                *kept[caller].own.get_or_insert_default() += own;
            }
        }
        json_object!(out, "Stacks" {
            samples: *samples, complete: *complete, period_ns: *period_ns, frames: *frames, nodes: kept
        });
    }
}

/// The longest nodes of a call tree. Below each, those that are left out become one node, `(other)`.
struct TrimmedTree<'a> {
    nodes: &'a [Call],
    max_nodes: usize,
}

impl ToJson for TrimmedTree<'_> {
    fn write_json(&self, out: &mut Writer) {
        let Self { nodes, max_nodes } = *self;
        if nodes.len() <= max_nodes {
            return nodes.write_json(out);
        }
        // A node is no longer than its parent and comes after it, so it never ranks above it.
        let key = |index: usize| u64::MAX - nodes[index].total.total_ns();
        let first_cut = sorted_indexes(nodes.len(), &key)[max_nodes];
        // For each kept node from the root to the latest, the sum of its children that were cut.
        let mut others = Vec::<Call>::new();
        out.push("[");
        for (index, call) in nodes.iter().enumerate() {
            let depth = call.depth as usize;
            if depth > others.len() {
                continue;
            }
            write_others(&mut others, depth, out);
            match others.last_mut() {
                Some(other) if (key(index), index) >= (key(first_cut), first_cut) => {
                    other.calls = other.calls.saturating_add(call.calls);
                    other.samples = other.samples.saturating_add(call.samples);
                    other.total += call.total;
                    other.own = other.total;
                }
                _ => {
                    call.write_json(out.item());
                    others.push(other_below(call));
                }
            }
        }
        write_others(&mut others, 0, out);
        out.push("]");
    }
}

/// Ends the subtrees from `depth` down, each with its `(other)` if that has any time.
#[inline(never)]
fn write_others(others: &mut Vec<Call>, depth: usize, out: &mut Writer) {
    while others.len() > depth {
        if let Some(other) = &others.pop()
            && other.total != Time::default()
        {
            other.write_json(out.item());
        }
    }
}

fn other_below(parent: &Call) -> Call {
    Call {
        probe: no_probe::OTHER.to_owned(),
        depth: parent.depth + 1,
        calls: 0,
        iterations: None,
        total: Time::default(),
        own: Time::default(),
        samples: 0,
        objects: Vec::new(),
    }
}
