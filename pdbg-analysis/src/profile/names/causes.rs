//! Turns terms into the report's causes: named, in whole nanoseconds, and adding up exactly.

use pdbg_core::Nanos;
use pdbg_report::{Cause, Link, Term, no_probe};

use super::Names;
use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::collections::order::Order;
use crate::fold::waits::groups::WaitGroup;
use crate::model::charges::{ChargedTo, Charges, TimeByState};
use crate::thresholds::*;

impl Names<'_> {
    pub fn causes(&self, group: &WaitGroup) -> Vec<Cause> {
        let mut causes = self.shares(&group.charges, group.wait);
        if let Some(top) = causes.iter_mut().find(|cause| self.probes.is_code(&cause.probe)) {
            let code = self.culprit(top, &group.explanation);
            top.function =
                code.filter(|code| self.says_more(code, &top.probe)).map(|code| code.line());
        }
        causes
    }

    /// Shares `whole` out among the positive terms.
    pub fn shares(&self, terms: &Charges, whole: Nanos) -> Vec<Cause> {
        let mut scaled = Charges::default();
        scaled.add_as(&terms.positive(), whole.as_f64());
        let named = self.by_name(&scaled, whole);

        // Rounding the running sum leaves no remainder, and the largest takes up the error in the last place.
        let (mut exact, mut given, last) = (0.0, Nanos::ZERO, named.len() - 1);
        let round = |(index, (name, split)): (usize, (&str, TimeByState))| {
            exact += split.total();
            let share =
                if index == last { whole } else { Nanos::from_f64(exact).min(whole) } - given;
            given += share;
            let blocked = Nanos::from_f64(split.blocked + split.idle).min(share);
            let preempted = Nanos::from_f64(split.preempted).min(share - blocked);
            Cause {
                probe: name.to_owned(),
                ns: share.0,
                blocked_ns: blocked.0,
                preempted_ns: preempted.0,
                function: None,
            }
        };
        let mut causes =
            named.into_iter().enumerate().map(round).filter(|cause| cause.ns > 0).collect_vec();
        causes.order_by(|a, b| (b.ns, &a.probe).cmp(&(a.ns, &b.probe)));
        causes
    }

    /// The terms by name: first the sum of the small ones, then the rest, smallest first.
    fn by_name(&self, terms: &Charges, whole: Nanos) -> Vec<(&str, TimeByState)> {
        let mut by_name = Map::<&str, TimeByState>::default();
        for (target, split) in terms.iter().filter(|term| term.1.total() != 0.0) {
            *by_name.get_or_default(self.probes.name(target)) += split;
        }
        let mut other = by_name.remove(&no_probe::OTHER).unwrap_or_default();
        let mut named = by_name.into_vec();
        named.order_by(|a, b| a.1.total().abs().total_cmp(&b.1.total().abs()).then(a.0.cmp(b.0)));
        let mut dropped = other.total().abs() / whole.as_f64();
        named.retain(|&(name, split)| {
            let share = split.total().abs() / whole.as_f64();
            let drop = share < MIN_LISTED_CAUSE_SHARE
                && dropped + share <= MIN_CAUSE_SHARE
                && self.probes.named(name).is_some();
            if drop {
                other += split;
                dropped += share;
            }
            !drop
        });
        named.insert(0, (no_probe::OTHER, other));
        named
    }

    pub fn explanation(&self, group: &WaitGroup) -> Vec<Term> {
        let term = |(name, split): (&str, TimeByState)| Term {
            probe: name.to_owned(),
            ns: split.total().round() as i64,
        };
        let named = self.by_name(&group.explanation, group.wait);
        let mut terms = named.into_iter().map(term).filter(|term| term.ns != 0).collect_vec();
        terms.order_by(|a, b| (b.ns, &a.probe).cmp(&(a.ns, &b.probe)));
        terms
    }

    pub fn chain(&self, group: &WaitGroup) -> Vec<Link> {
        let caused = group.wait.as_f64() - group.charges.get(ChargedTo::WakeUp);
        let link = |(id, passed_on)| {
            let object = self.catalog.object(id);
            // A pool's internal waits mean nothing to its user.
            self.catalog.runtime_state_of(id).is_none().then(|| Link {
                object: object.name.clone(),
                kind: object.kind,
                ns: Nanos::from_f64(passed_on).min(group.wait).0,
            })
        };
        let mut chain = group.explanation.chain(caused).into_iter().filter_map(link).collect_vec();
        // A queue at one lock is a chain of waits at that lock, and one link is enough.
        chain.dedup_by(|next, kept| next.object == kept.object);
        chain
    }
}
