//! Merges two runs' rows for threads, probes, calls and objects.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::mem;

use pdbg_report::{Call, Object, ObjectUse, Percentiles, Probe, Thread, Worker};

use super::{Merge, absorb_exact, absorb_rows, memory};

impl Merge for Thread {
    fn absorb(&mut self, other: Self) {
        absorb!(self, other: count, time, samples, call_tree; name);
    }
}

impl Merge for Probe {
    fn absorb(&mut self, other: Self) {
        absorb_rows(&mut self.workers, other.workers, |worker| worker.thread.clone());
        self.memory_interval = memory::blend(
            (self.memory_interval, self.samples),
            (other.memory_interval, other.samples),
        );
        self.self_memory_interval = memory::blend(
            (self.self_memory_interval, self.self_samples),
            (other.self_memory_interval, other.self_samples),
        );
        absorb_exact(&mut self.self_allocations, other.self_allocations);
        absorb! {
            self, other: calls, iterations, total, own, samples, self_samples, suspended_ns,
            percentiles, polls;
            name, kind, file, line, allocations, allocated_bytes, self_allocations, memory_interval,
            self_memory_interval, unreliable, workers
        }
        absorb_exact(&mut self.allocations, other.allocations);
        absorb_exact(&mut self.allocated_bytes, other.allocated_bytes);
        self.unreliable |= other.unreliable;
    }
}

impl Merge for Worker {
    fn absorb(&mut self, other: Self) {
        absorb!(self, other: time, samples; thread);
    }
}

/// The lengths themselves are gone. A percentile of all of them is at most the largest of the parts'.
impl Merge for Percentiles {
    fn absorb(&mut self, other: Self) {
        self.sampled |= other.sampled
            || (self.p50_ns, self.p90_ns, self.p99_ns)
                != (other.p50_ns, other.p90_ns, other.p99_ns);
        self.p50_ns = self.p50_ns.max(other.p50_ns);
        self.p90_ns = self.p90_ns.max(other.p90_ns);
        self.p99_ns = self.p99_ns.max(other.p99_ns);
        self.max_ns = self.max_ns.max(other.max_ns);
        absorb!(self, other: timed; p50_ns, p90_ns, p99_ns, max_ns, sampled);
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
        absorb!(self, other: calls, iterations, total, own, samples; probe, depth, objects);
        absorb_rows(&mut self.objects, other.objects, |used| (used.object.clone(), used.kind));
    }
}

impl Merge for ObjectUse {
    fn absorb(&mut self, other: Self) {
        absorb!(self, other: operations, waits, wait_ns; object, kind);
    }
}

impl Merge for Object {
    fn absorb(&mut self, other: Self) {
        absorb!(self, other: operations, waits, wait_ns, hold_ns, holds; name, kind, file, line);
    }
}
