//! Makes one of two runs' rows for threads, probes, calls and objects.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::mem;

use super::{Merge, absorb_exact, absorb_rows, memory};
use crate::{Call, Object, ObjectUse, Percentiles, Probe, Thread, Worker};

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
            memory::blend((self.memory_interval, self.samples), (memory_interval, samples));
        self.self_memory_interval = memory::blend(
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
