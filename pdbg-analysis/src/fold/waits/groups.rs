//! Sums explained waits into groups: those at one site whose causes are alike.

use pdbg_core::Nanos;
use pdbg_core::record::{ObjectInstance, WaitOutcome};
use pdbg_report::ObjectKind;

use super::EndedWait;
use super::explanation::WaitExplanation;
use crate::collections::map::Map;
use crate::collections::order::Order;
use crate::collections::span::length;
use crate::fold::causality::replay::WhatIf;
use crate::model::charges::{ChargedTo, Charges};
use crate::model::ids::{ActorId, CodeLocation, ObjectId, WaitRole};
use crate::thresholds::*;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct WaitSite {
    pub object: ObjectId,
    pub role: WaitRole,
    pub waiter: CodeLocation,
    pub idle: bool,
}

#[derive(Clone, Default)]
pub struct WaitGroup {
    pub wait: Nanos,
    /// The part of `wait` that had no events, and is explained from a sample.
    pub sampled: Nanos,
    pub charges: Charges,
    /// The signed terms, with their annotations.
    pub explanation: Charges,
}

/// The actors on either side of the traced waits of one what-if. Times are nanoseconds.
#[derive(Clone, Default)]
pub struct WaitParticipants {
    pub waits: u64,
    /// Those that a broadcast ended along with others, after next to no work since the last.
    pub in_herd: u64,
    pub waited: f64,
    /// The part in which the waiter had done almost no work since it last synchronised with the
    /// culprit.
    pub without_own_work: f64,
    /// The part in which it had done the same kind of work as the culprit.
    pub among_peers: f64,
    /// The samples of what the waiters and the culprits ran themselves, since they last synchronised.
    pub samples: [Charges; 2],
    /// The running time of all threads during the waits.
    pub load: f64,
    pub waiters: Map<ActorId, f64>,
    pub culprits: Map<ActorId, f64>,
}

#[derive(Clone, Default)]
pub struct WaitGroups {
    pub sites: Map<WaitSite, Vec<WaitGroup>>,
    pub participants: Map<WhatIf, WaitParticipants>,
    /// A hidden lock has an object for each place that waits for it. All share the what-if of the
    /// first.
    first_place: Map<ObjectInstance, ObjectId>,
    same_lock: Map<ObjectId, ObjectId>,
}

impl WaitGroups {
    pub fn what_if(&self, object: ObjectId, role: WaitRole) -> WhatIf {
        (
            self.same_lock
                .get(&object)
                .copied()
                .filter(|_| role == WaitRole::Lock)
                .unwrap_or(object),
            role,
        )
    }

    /// Adds a wait to its group, and returns the what-if that would remove it. `max_actors` are told
    /// apart as its waiters, and as its culprits.
    pub(super) fn note(
        &mut self,
        site: WaitSite,
        wait: &EndedWait,
        explanation: &WaitExplanation,
        kind: ObjectKind,
        max_actors: usize,
    ) -> WhatIf {
        let groups = self.sites.get_or_default(site);
        let nearest = nearest(groups, &explanation.charges).filter(|&(_, distance)| {
            distance <= SAME_CAUSE_SHARE || groups.len() == MAX_WAIT_GROUPS
        });
        let index = nearest.map_or(groups.len(), |(index, _)| index);
        groups.resize_with(groups.len().max(index + 1), WaitGroup::default);
        let group = &mut groups[index];
        group.wait += wait.span.end - wait.span.start;
        group.charges.accumulate(&explanation.charges, MAX_CHARGES);
        explanation.terms().for_each(|terms| group.explanation.accumulate(terms, MAX_CHARGES));

        if kind == ObjectKind::Hidden
            && site.role == WaitRole::Lock
            && wait.outcome != WaitOutcome::Unfinished
            && self.first_place.len() < MAX_HIDDEN_LOCKS
        {
            let own = self.what_if(site.object, site.role).0;
            let first = *self.first_place.get_or_insert(wait.instance, own);
            self.same_lock.get_or_insert(site.object, first);
        }
        let what_if = self.what_if(site.object, site.role);
        if !site.idle {
            self.participants.get_or_default(what_if).note(wait, explanation, max_actors);
        }
        what_if
    }
}

impl WaitParticipants {
    fn note(&mut self, wait: &EndedWait, explanation: &WaitExplanation, max_actors: usize) {
        let add = |shares: &mut Map<ActorId, f64>, actor, time| {
            if let Some(share) = shares.get_within(max_actors, actor) {
                *share += time;
            }
        };
        let waited = length(&wait.span);
        self.waits += 1;
        self.in_herd += u64::from(explanation.is_in_herd);
        self.waited += waited;
        self.load += wait.load;
        if explanation.own_work < NEGLIGIBLE_SHARE * waited {
            self.without_own_work += waited;
        } else if is_most(explanation.like_work, explanation.own_work) {
            self.among_peers += waited;
        }
        for (sum, more) in self.samples.iter_mut().zip(&explanation.samples) {
            sum.accumulate(more, MAX_ACTOR_CHARGES);
        }
        add(&mut self.waiters, wait.actor, waited);
        explanation.culprits.iter().for_each(|&(actor, time)| add(&mut self.culprits, actor, time));
    }
}

impl WaitGroup {
    /// A group for time that stands for waits, such as spinning or the slack at the end of a phase.
    pub fn new(wait: f64, charges: Charges, explanation: Charges) -> Self {
        Self { wait: Nanos::from_f64(wait), sampled: Nanos::ZERO, charges, explanation }
    }

    pub fn absorb(&mut self, other: &Self) {
        self.wait += other.wait;
        self.sampled += other.sampled;
        self.charges.add_scaled(&other.charges, 1.0);
        self.explanation.add_scaled(&other.explanation, 1.0);
    }

    /// The groups of one site, after merging those that have grown alike or stayed small.
    pub fn merge_alike(mut groups: Vec<Self>) -> Vec<Self> {
        let all = groups.iter().map(|group| group.wait).sum::<Nanos>().as_f64();
        groups.order_by_key(|group| std::cmp::Reverse(group.wait));
        let mut settled: Vec<Self> = Vec::new();
        for group in groups {
            let is_small = group.wait.as_f64() < MIN_CAUSE_SHARE * all;
            match nearest(&settled, &group.charges)
                .filter(|&(_, distance)| is_small || distance <= SAME_CAUSE_SHARE)
            {
                Some((index, _)) => settled[index].absorb(&group),
                None => settled.push(group),
            }
        }
        settled
    }
}

/// The group whose charges are most like these, and the largest difference in a share. Wake-up
/// latency is left out, since it says nothing of the cause.
fn nearest(groups: &[WaitGroup], charges: &Charges) -> Option<(usize, f64)> {
    let is_latency = |target| matches!(target, ChargedTo::WakeUp | ChargedTo::Untraced(_));
    let caused = |terms: &Charges| {
        terms.iter().filter(|term| !is_latency(term.0)).map(|term| term.1.total()).sum::<f64>()
    };
    let own = caused(charges);
    let distance = |group: &WaitGroup| {
        let theirs = caused(&group.charges);
        if own <= 0.0 || theirs <= 0.0 {
            return 0.0;
        }
        // A cause that only the group has makes the shares of the others differ, so those are
        // enough to compare.
        let large = charges
            .iter()
            .filter(|term| !is_latency(term.0) && term.1.total() > MIN_CAUSE_SHARE * own);
        large
            .map(|(target, _)| {
                (charges.get(target) / own - group.charges.get(target) / theirs).abs()
            })
            .fold(0.0, f64::max)
    };
    groups.iter().map(distance).enumerate().min_by(|a, b| a.1.total_cmp(&b.1))
}
