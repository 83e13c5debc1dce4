//! Makes one of two runs' rows for waits, conflicts and findings.

use std::cmp::Reverse;
use std::mem;

use super::{Merge, absorb_rows};
use crate::{Cause, Conflict, Finding, Link, Term, Transactions, WaitClass};

impl Merge for WaitClass {
    fn absorb(&mut self, other: Self) {
        let Self {
            object: _,
            kind: _,
            waiter: _,
            wait_ns,
            sampled_ns,
            idle: _,
            joining,
            causes,
            explanation,
            chain,
        } = other;
        self.joining &= joining;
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
