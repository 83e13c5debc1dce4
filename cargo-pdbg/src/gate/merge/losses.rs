//! Merges two runs' rows for waits, conflicts and findings.

use std::cmp::Reverse;
use std::mem;

use pdbg_report::{Cause, Conflict, Finding, Link, Term, Transactions, WaitClass};

use super::{Merge, absorb_rows};

impl Merge for WaitClass {
    fn absorb(&mut self, other: Self) {
        self.joining &= other.joining;
        if other.wait_ns > self.wait_ns {
            self.waker.clone_from(&other.waker);
        }
        absorb! {
            self, other: wait_ns, sampled_ns, explanation;
            object, kind, waiter, idle, joining, causes, chain, waker
        }
        absorb_rows(&mut self.causes, other.causes, |cause| cause.probe.clone());
        self.causes.sort_by_key(|cause| Reverse(cause.ns));
        absorb_rows(&mut self.chain, other.chain, |link| (link.object.clone(), link.kind));
    }
}

impl Merge for Cause {
    fn absorb(&mut self, other: Self) {
        if other.ns > self.ns {
            self.function = other.function;
        }
        absorb!(self, other: ns, blocked_ns, preempted_ns; probe, function);
    }
}

impl Merge for Link {
    fn absorb(&mut self, other: Self) {
        absorb!(self, other: ns; object, kind);
    }
}

impl Merge for Transactions {
    fn absorb(&mut self, other: Self) {
        absorb! {
            self, other: commits, aborts, unexplained, committed_ns, lost_ns, truncated;
            name, file, line
        }
    }
}

impl Merge for Conflict {
    fn absorb(&mut self, other: Self) {
        absorb!(self, other: aborts, lost_ns; aborted, by, resource, key, aborted_at, by_at);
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

/// The finding with the larger loss gives the message and the remedy.
impl Merge for Finding {
    fn absorb(&mut self, mut other: Self) {
        let size = |it: &Self| (it.lost_ns, it.p99_ns);
        if size(&other) > size(self) {
            mem::swap(self, &mut other);
        }
        absorb! {
            self, other: lost_ns;
            kind, probe, function, file, line, stack, subject, speedup, speedup_range, p99_ns, confidence, message, remedy
        }
        self.speedup = self.speedup.filter(|_| other.speedup.is_some());
        self.speedup_range = self.speedup_range.filter(|_| other.speedup_range.is_some());
    }
}
