//! Cuts a report down to what a page has room for. Every table is in order, so its end goes.

use crate::figures::count;
use crate::{Call, Report, Thread, Time, no_probe};

const PROBES: usize = 10_000;
const ROWS: usize = 2_000;
/// Nodes of the merged call tree, and of all threads' own trees together.
const CALLS: usize = 12_000;
const THREADS_CALLS: usize = 16_000;
/// However many threads there are, each keeps so many.
const LEAST_CALLS: usize = 8;

/// What is left of `report`, and a sentence on each part that was cut.
pub(super) fn to_fit(report: &Report) -> (Report, Vec<String>) {
    let mut cuts = Cuts(Vec::new());
    let each = (THREADS_CALLS / report.threads.len().max(1)).clamp(LEAST_CALLS, CALLS);
    let thread = |thread: &Thread| Thread {
        name: thread.name.clone(),
        call_tree: largest(&thread.call_tree, each),
        ..*thread
    };
    let largest_own = report.threads.iter().map(|thread| thread.call_tree.len()).max();
    cuts.note("calls in the call tree", CALLS, report.call_tree.len());
    cuts.note("calls in each thread's own tree", each, largest_own.unwrap_or(0));
    // Field by field, since the threads' trees can be too large to copy first.
    let shown = Report {
        cut_short: report.cut_short.clone(),
        program: report.program.clone(),
        benchmark: report.benchmark.clone(),
        memory: report.memory.clone(),
        threads: report.threads.iter().take(ROWS).map(thread).collect(),
        probes: cuts.first("probes", PROBES, &report.probes),
        call_tree: largest(&report.call_tree, CALLS),
        objects: cuts.first("objects", ROWS, &report.objects),
        waits: cuts.first("classes of waits", ROWS, &report.waits),
        lines: cuts.first("lines that stalled", ROWS, &report.lines),
        data: cuts.first("rows of data", ROWS, &report.data),
        cache_lines: cuts.first("cache lines", ROWS, &report.cache_lines),
        critical_path: cuts.first("parts of the critical path", ROWS, &report.critical_path),
        transactions: cuts.first("transactions", ROWS, &report.transactions),
        conflicts: cuts.first("conflicts", ROWS, &report.conflicts),
        findings: cuts.first("findings", ROWS, &report.findings),
        scaling: report.scaling.clone(),
        timeline: report.timeline.clone(),
        notes: report.notes.clone(),
        overhead: report.overhead.clone(),
        ..*report
    };
    cuts.note("threads", ROWS, report.threads.len());
    (shown, cuts.0)
}

struct Cuts(Vec<String>);

impl Cuts {
    fn note(&mut self, what: &str, most: usize, all: usize) {
        if all > most {
            let [most, all] = [most, all].map(|number| count(number as u64));
            self.0.push(format!("This page has {most} of up to {all} {what}. The JSON has all."));
        }
    }

    fn first<T: Clone>(&mut self, what: &str, most: usize, rows: &[T]) -> Vec<T> {
        self.note(what, most, rows.len());
        rows[..most.min(rows.len())].to_vec()
    }
}

/// The `most` longest nodes of a tree. Below each, those that go become one node, `(other)`.
fn largest(tree: &[Call], most: usize) -> Vec<Call> {
    if tree.len() <= most {
        return tree.to_vec();
    }
    // A node is no longer than its parent and comes after it, so it never ranks above it.
    let rank = |index: usize| (std::cmp::Reverse(tree[index].total.total_ns()), index);
    let bar = *(0..tree.len()).map(rank).collect::<Vec<_>>().select_nth_unstable(most).1;
    let mut kept = Vec::<Call>::new();
    // For the root and each kept node down to the latest, the sum of the children that have gone.
    let mut others = Vec::<Call>::new();
    let close = |others: &mut Vec<Call>, kept: &mut Vec<Call>, depth: usize| {
        kept.extend(others.drain(depth..).rev().filter(|other| other.total != Time::default()));
    };
    for (index, call) in tree.iter().enumerate() {
        let depth = call.depth as usize;
        if depth > others.len() {
            continue;
        }
        close(&mut others, &mut kept, depth);
        match others.last_mut().filter(|_| rank(index) >= bar) {
            Some(other) => {
                other.calls = other.calls.saturating_add(call.calls);
                other.samples = other.samples.saturating_add(call.samples);
                other.total += call.total;
                other.own = other.total;
            }
            None => {
                kept.push(call.clone());
                others.push(other_below(call));
            }
        }
    }
    close(&mut others, &mut kept, 0);
    kept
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
