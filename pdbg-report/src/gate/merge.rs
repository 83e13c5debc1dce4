//! Makes one report of two, as if the runs had followed each other.
//!
//! Each type is taken apart field by field, so a new field does not compile until it is merged.

use std::cmp::Reverse;
use std::collections::hash_map::{Entry, HashMap};
use std::hash::Hash;
use std::mem;

use super::merge_memory;
use super::saved::LONGEST_NS;
use crate::{
    Call, Cause, Conflict, Efficiency, FORMAT, Finding, Link, Object, ObjectKind, ObjectUse,
    Overhead, Percentiles, Probe, Report, Term, Thread, Time, Transactions, WaitClass, Worker,
};

const FROM_ONE: &str = "In one of the merged runs: ";

/// The sum of two reports, unless it would be too long to hold.
pub fn merge(mut report: Report, other: Report) -> Option<Report> {
    let length = |report: &Report| report.time.total_ns().max(report.wall_ns);
    (length(&report) + length(&other) <= LONGEST_NS).then(|| {
        report.absorb(other);
        report
    })
}

pub(super) trait Merge {
    fn absorb(&mut self, other: Self);
}

/// Absorbs each local variable into the field of its name.
macro_rules! absorb {
    ($this:ident: $($field:ident),+) => {$($this.$field.absorb($field);)+};
}
pub(super) use absorb;

impl Merge for u64 {
    fn absorb(&mut self, other: Self) {
        *self = self.saturating_add(other);
    }
}

impl Merge for Time {
    fn absorb(&mut self, other: Self) {
        *self += other;
    }
}

impl<T: Merge> Merge for Option<T> {
    fn absorb(&mut self, other: Self) {
        match (self.as_mut(), other) {
            (Some(this), Some(other)) => this.absorb(other),
            (None, other) => *self = other,
            (Some(_), None) => {}
        }
    }
}

/// An exact count of only some runs would pass a budget that the whole might not.
fn absorb_exact(count: &mut Option<u64>, other: Option<u64>) {
    *count = count.zip(other).map(|(count, other)| count.saturating_add(other));
}

/// Makes one row of all that have the same key, in the order of their first appearance.
pub(super) fn absorb_rows<T: Merge, K: Eq + Hash>(
    rows: &mut Vec<T>,
    more: Vec<T>,
    key: impl Fn(&T) -> K,
) {
    let mut places = HashMap::<K, usize>::new();
    for row in mem::take(rows).into_iter().chain(more) {
        match places.entry(key(&row)) {
            Entry::Occupied(place) => rows[*place.get()].absorb(row),
            Entry::Vacant(place) => {
                place.insert(rows.len());
                rows.push(row);
            }
        }
    }
}

impl Merge for Report {
    fn absorb(&mut self, other: Self) {
        let Self {
            format: _,
            recorded,
            program,
            benchmark,
            wall_ns,
            cores,
            time,
            idle_ns,
            memory,
            threads,
            probes,
            call_tree,
            objects,
            waits,
            lines,
            data,
            cache_lines,
            critical_path,
            efficiency,
            transactions,
            conflicts,
            findings,
            scaling: _,
            notes,
            overhead,
        } = other;
        self.format = FORMAT;
        self.recorded |= recorded;
        let mut programs: Vec<&str> = self.program.split(", ").chain(program.split(", ")).collect();
        programs.sort_unstable();
        programs.dedup();
        self.program = programs.join(", ");
        self.benchmark = self.benchmark.take().or(benchmark);
        self.cores = self.cores.max(cores);
        // The steps were those of one run.
        self.scaling.clear();
        let weight = wall_ns as f64 / (self.wall_ns + wall_ns).max(1) as f64;
        self.efficiency =
            self.efficiency.zip(efficiency).map(|(own, other)| blend(own, other, weight));
        absorb!(self: wall_ns, time, idle_ns, memory, call_tree, critical_path, overhead);
        absorb!(self: lines, data, cache_lines);

        absorb_rows(&mut self.threads, threads, |thread| thread.name.clone());
        absorb_rows(&mut self.probes, probes, |probe| probe.name.clone());
        self.probes.sort_by_key(|probe| Reverse(probe.own.total_ns()));
        absorb_rows(&mut self.objects, objects, |object| (object.name.clone(), object.kind));
        self.objects
            .sort_by_key(|object| (object.kind == ObjectKind::Join, Reverse(object.wait_ns)));
        absorb_rows(&mut self.waits, waits, |class| {
            let cause = class.causes.first().map(|cause| cause.probe.clone());
            (class.object.clone(), class.kind, class.waiter.clone(), class.idle, cause)
        });
        self.waits.sort_by_key(|class| (class.kind == ObjectKind::Join, Reverse(class.wait_ns)));

        absorb_rows(&mut self.transactions, transactions, |row| row.name.clone());
        self.transactions.sort_by_key(|row| Reverse(row.lost_ns));
        absorb_rows(&mut self.conflicts, conflicts, |row| {
            (row.aborted.clone(), row.by.clone(), row.resource.clone(), row.key)
        });
        self.conflicts.sort_by_key(Conflict::rank);

        absorb_rows(&mut self.findings, findings, |found| {
            (found.kind.name(), found.probe.clone(), found.file.clone(), found.line)
        });
        self.findings.sort_by_key(|finding| Reverse(finding.lost_ns));
        for finding in &mut self.findings {
            let remedied = self.wall_ns.saturating_sub(finding.lost_ns).max(1);
            finding.speedup = finding.speedup.map(|_| self.wall_ns as f64 / remedied as f64);
            if !finding.message.starts_with(FROM_ONE) {
                finding.message.insert_str(0, FROM_ONE);
            }
        }

        // Many runs would otherwise repeat a note, each with its own figure.
        let wording = |message: &str| message.replace(|c: char| c.is_ascii_digit(), "");
        let mut seen = std::collections::HashSet::new();
        self.notes.extend(notes);
        self.notes.retain(|note| seen.insert(wording(&note.message)));
    }
}

/// The mean, in which `other` has this `weight`.
fn blend(own: Efficiency, other: Efficiency, weight: f64) -> Efficiency {
    let mean = |own: f64, other: f64| own + (other - own) * weight;
    Efficiency {
        load_balance: mean(own.load_balance, other.load_balance),
        serialisation: mean(own.serialisation, other.serialisation),
        parallel: mean(own.parallel, other.parallel),
    }
}

impl Merge for Overhead {
    fn absorb(&mut self, Self { estimated_ns, lost_events }: Self) {
        absorb!(self: estimated_ns, lost_events);
    }
}

impl Merge for Thread {
    fn absorb(&mut self, Self { name: _, count, time, samples, call_tree }: Self) {
        absorb!(self: count, time, samples, call_tree);
    }
}

impl Merge for Probe {
    fn absorb(&mut self, other: Self) {
        let Self {
            name: _,
            kind: _,
            file: _,
            line: _,
            calls,
            iterations,
            total,
            own,
            samples,
            self_samples,
            allocations,
            allocated_bytes,
            self_allocations,
            memory_interval,
            self_memory_interval,
            suspended_ns,
            percentiles,
            unreliable,
            workers,
        } = other;
        absorb_rows(&mut self.workers, workers, |worker| worker.thread.clone());
        self.memory_interval =
            merge_memory::blend((self.memory_interval, self.samples), (memory_interval, samples));
        self.self_memory_interval = merge_memory::blend(
            (self.self_memory_interval, self.self_samples),
            (self_memory_interval, self_samples),
        );
        absorb_exact(&mut self.self_allocations, self_allocations);
        absorb!(self: calls, iterations, total, own, samples, self_samples, suspended_ns, percentiles);
        absorb_exact(&mut self.allocations, allocations);
        absorb_exact(&mut self.allocated_bytes, allocated_bytes);
        self.unreliable |= unreliable;
    }
}

impl Merge for Worker {
    fn absorb(&mut self, Self { thread: _, time, samples }: Self) {
        absorb!(self: time, samples);
    }
}

/// The lengths themselves are gone. A percentile of all of them is at most the largest of the parts'.
impl Merge for Percentiles {
    fn absorb(&mut self, Self { p50_ns, p90_ns, p99_ns, max_ns, timed, sampled }: Self) {
        self.sampled |=
            sampled || (self.p50_ns, self.p90_ns, self.p99_ns) != (p50_ns, p90_ns, p99_ns);
        self.p50_ns = self.p50_ns.max(p50_ns);
        self.p90_ns = self.p90_ns.max(p90_ns);
        self.p99_ns = self.p99_ns.max(p99_ns);
        self.max_ns = self.max_ns.max(max_ns);
        absorb!(self: timed);
    }
}

/// Without recursion, since a tree may be as deep as it is long.
impl Merge for Vec<Call> {
    fn absorb(&mut self, other: Self) {
        let mut nodes: Vec<(Option<Call>, Vec<usize>)> = Vec::new();
        let mut places = HashMap::<(Option<usize>, String), usize>::new();
        let mut callers: Vec<usize> = Vec::new();
        for call in mem::take(self).into_iter().chain(other) {
            callers.truncate(call.depth as usize);
            let caller = callers.last().copied();
            let name = caller.map(|_| call.probe.clone()).unwrap_or_default();
            let place = *places.entry((caller, name)).or_insert_with(|| {
                let place = nodes.len();
                nodes.push((None, Vec::new()));
                if let Some(caller) = caller {
                    nodes[caller].1.push(place);
                }
                place
            });
            nodes[place].0.absorb(Some(call));
            callers.push(place);
        }
        let mut pending = Vec::from_iter((!nodes.is_empty()).then_some(0));
        while let Some(place) = pending.pop() {
            let (call, mut callees) = mem::take(&mut nodes[place]);
            callees.sort_by_key(|&callee| {
                Reverse(nodes[callee].0.as_ref().map(|call| call.total.total_ns()))
            });
            self.extend(call);
            pending.extend(callees.into_iter().rev());
        }
    }
}

impl Merge for Call {
    fn absorb(&mut self, other: Self) {
        let Self { probe: _, depth: _, calls, iterations, total, own, samples, objects } = other;
        absorb!(self: calls, iterations, total, own, samples);
        absorb_rows(&mut self.objects, objects, |used| (used.object.clone(), used.kind));
    }
}

impl Merge for ObjectUse {
    fn absorb(&mut self, Self { object: _, kind: _, operations, waits, wait_ns }: Self) {
        absorb!(self: operations, waits, wait_ns);
    }
}

impl Merge for Object {
    fn absorb(&mut self, other: Self) {
        let Self { name: _, kind: _, file: _, line: _, operations, waits, wait_ns, hold_ns, holds } =
            other;
        absorb!(self: operations, waits, wait_ns, hold_ns, holds);
    }
}

impl Merge for WaitClass {
    fn absorb(&mut self, other: Self) {
        let Self {
            object: _,
            kind: _,
            waiter: _,
            wait_ns,
            sampled_ns,
            idle: _,
            causes,
            explanation,
            chain,
        } = other;
        absorb!(self: wait_ns, sampled_ns, explanation);
        absorb_rows(&mut self.causes, causes, |cause| cause.probe.clone());
        self.causes.sort_by_key(|cause| Reverse(cause.ns));
        absorb_rows(&mut self.chain, chain, |link| (link.object.clone(), link.kind));
    }
}

impl Merge for Cause {
    fn absorb(&mut self, Self { probe: _, ns, blocked_ns, preempted_ns, function }: Self) {
        if ns > self.ns {
            self.function = function;
        }
        absorb!(self: ns, blocked_ns, preempted_ns);
    }
}

impl Merge for Link {
    fn absorb(&mut self, Self { object: _, kind: _, ns }: Self) {
        absorb!(self: ns);
    }
}

impl Merge for Transactions {
    fn absorb(&mut self, other: Self) {
        let Self {
            name: _,
            file: _,
            line: _,
            commits,
            aborts,
            unexplained,
            committed_ns,
            lost_ns,
            truncated,
        } = other;
        absorb!(self: commits, aborts, unexplained, committed_ns, lost_ns, truncated);
    }
}

impl Merge for Conflict {
    fn absorb(&mut self, other: Self) {
        let Self {
            aborted: _,
            by: _,
            resource: _,
            key: _,
            aborts,
            lost_ns,
            aborted_at: _,
            by_at: _,
        } = other;
        absorb!(self: aborts, lost_ns);
    }
}

impl Merge for Term {
    fn absorb(&mut self, Self { probe: _, ns }: Self) {
        self.ns = self.ns.saturating_add(ns);
    }
}

impl Merge for Vec<Term> {
    fn absorb(&mut self, other: Self) {
        absorb_rows(self, other, |term| term.probe.clone());
        self.sort_by_key(|term| Reverse(term.ns));
    }
}

/// The larger loss gives the words.
impl Merge for Finding {
    fn absorb(&mut self, mut other: Self) {
        if other.lost_ns > self.lost_ns {
            mem::swap(self, &mut other);
        }
        let Self {
            kind: _,
            probe: _,
            file: _,
            line: _,
            subject: _,
            lost_ns,
            speedup,
            confidence: _,
            message: _,
            remedy: _,
        } = other;
        absorb!(self: lost_ns);
        self.speedup = self.speedup.filter(|_| speedup.is_some());
    }
}
