//! The explanation of one wait, built up from its start to its end.

use pdbg_core::Nanos;
use pdbg_core::record::WaitOutcome;

use super::comparison::{ChainLink, PathComparison};
use crate::collections::CollectVec;
use crate::collections::span::{Span, length};
use crate::fold::actors::Actors;
use crate::fold::causality::CausalState;
use crate::fold::causality::replay::ReplayLead;
use crate::model::charges::{ChargedTo, Charges, TimeByState};
use crate::model::ids::{ActorId, CodeLocation, WaitRole};
use crate::thresholds::*;

pub(super) struct WaitExplanation {
    since: Nanos,
    /// What replaces the wait in the waiter's path: consecutive spans, with signed terms.
    path: Vec<(Span, Charges)>,
    /// Positive terms that add up to the wait.
    pub(super) charges: Charges,
    pub(super) culprits: Vec<(ActorId, f64)>,
    longest: Option<(ActorId, Span)>,
    /// How long the waiter had worked since it last synchronised with the culprit.
    pub(super) own_work: f64,
    /// A broadcast woke it along with others, and it had run for only a moment since the last.
    pub(super) is_in_herd: bool,
    /// How much of that was in probes that the culprit had run too.
    pub(super) like_work: f64,
    /// The samples of what the waiter and the culprit ran themselves in that time.
    pub(super) samples: [Charges; 2],
    /// The waiter's path that was subtracted from the culprit's, and when both began.
    pub(super) own_path: Option<(Nanos, Charges)>,
    /// The signal or release that the waiter needed last: its time, and its sender's state then.
    release: Option<(Nanos, CausalState)>,
}

impl WaitExplanation {
    pub(super) fn new(since: Nanos) -> Self {
        Self {
            since,
            path: Vec::new(),
            charges: Charges::default(),
            culprits: Vec::new(),
            longest: None,
            own_work: 0.0,
            is_in_herd: false,
            like_work: 0.0,
            samples: Default::default(),
            own_path: None,
            release: None,
        }
    }

    /// How far the wait has been explained.
    pub(super) fn end(&self) -> Nanos {
        self.path.last().map_or(self.since, |(span, _)| span.end)
    }

    /// Explains the wait up to `until` by signed terms, and charges it to the positive ones.
    pub(super) fn add(&mut self, until: Nanos, terms: Charges) {
        let span = self.end()..until;
        if !span.is_empty() {
            self.charges.add_as(&terms.positive(), length(&span));
            self.path.push((span, terms));
        }
    }

    #[inline(never)]
    pub(super) fn add_only(&mut self, until: Nanos, target: ChargedTo) {
        let span = self.end()..until;
        if !span.is_empty() {
            let split = TimeByState::running(length(&span));
            self.charges.add(target, split);
            self.path.push((span, Charges::of(target, split)));
        }
    }

    /// Nobody ended the wait, so to other actors it counts as a sleep of the waiter's.
    pub(super) fn add_sleep(&mut self, until: Nanos, waiter: CodeLocation) {
        self.add_only(until, ChargedTo::Unexplained);
        if let Some((span, terms)) = self.path.last_mut() {
            *terms = Charges::of(
                waiter,
                TimeByState { blocked: length(span), ..TimeByState::default() },
            );
        }
    }

    pub(super) fn blame(&mut self, culprit: ActorId, span: &Span) {
        self.culprits.push((culprit, length(span)));
        if self.longest.as_ref().is_none_or(|(_, longest)| length(span) > length(longest)) {
            self.longest = Some((culprit, span.clone()));
        }
    }

    /// The actor that kept the waiter waiting for the longest span, and that span's end.
    pub(super) fn worst(&self) -> Option<(ActorId, Nanos)> {
        self.longest.as_ref().map(|(culprit, span)| (*culprit, span.end))
    }

    /// What most of the wait is charged to. Wake-up latency counts only if it outweighs all the code.
    pub(super) fn cause(&self) -> ChargedTo {
        let is_waking = is_most(self.charges.get(ChargedTo::WakeUp), self.charges.sum().total());
        let caused =
            self.charges.iter().filter(|term| term.0 != ChargedTo::WakeUp && term.1.total() > 0.0);
        caused.collect::<Charges>().largest().filter(|_| !is_waking).unwrap_or(ChargedTo::WakeUp)
    }

    pub(super) fn released(&mut self, at: Nanos, by: &CausalState) {
        self.release = Some((at, by.clone()));
    }

    pub(super) fn release(&self) -> Option<(Nanos, ReplayLead)> {
        self.release.as_ref().map(|(at, causal)| (*at, causal.lead))
    }

    /// All its signed terms.
    pub(super) fn terms(&self) -> impl Iterator<Item = &Charges> {
        self.path.iter().map(|(_, terms)| terms)
    }

    pub(super) fn paths(&self, actors: &Actors) -> PathComparison {
        let (since, own) = self.own_path.clone().unwrap_or((self.since, Charges::default()));
        let all: Charges = self.terms().flat_map(Charges::iter).collect();
        let (mut culprit, window) = (self.worst().map(|worst| worst.0), since..self.end());
        let link = |(object, passed_on)| {
            culprit = culprit.and_then(|waiter| actors.path(waiter)?.culprits.at(object, &window));
            ChainLink { object, passed_on, culprit }
        };
        // Beside the whole wait, since a link is no cause of one that was mostly wake-up latency.
        let chain = all.chain(self.charges.sum().total()).into_iter().map(link).collect_vec();
        PathComparison::new(since, &own, self.terms(), chain)
    }

    pub(super) fn is_idle(&self, role: WaitRole, outcome: WaitOutcome) -> bool {
        let unanswered = matches!(outcome, WaitOutcome::TimedOut | WaitOutcome::Unfinished);
        (role == WaitRole::Work && unanswered) || is_idle(&self.charges, role)
    }

    /// Takes the waiter's critical path to the end of the wait, by way of whoever released it.
    pub(super) fn continue_path(&self, waiter: ActorId, own: &mut CausalState) {
        let CausalState { critical_path, route, .. } = own;
        let from = self.release.as_ref().map_or(self.since, |(at, causal)| {
            critical_path.clone_from(&causal.critical_path);
            route.clone_from(&causal.route);
            route.hop(waiter, *at);
            *at
        });
        self.path
            .iter()
            .filter(|(span, _)| span.start >= from)
            .for_each(|(_, terms)| critical_path.extend(terms));
    }

    pub(super) fn into_path(self) -> Vec<(Span, Charges)> {
        self.path
    }
}

/// A wait for work is idle if the actor that ended it was asleep. Any other wait is idle only if
/// that actor was in an idle wait itself: a holder that sleeps under a lock is never idle.
pub(super) fn is_idle(charges: &Charges, role: WaitRole) -> bool {
    let charged = charges.sum();
    let asleep =
        if matches!(role, WaitRole::Work | WaitRole::Join) { charged.blocked } else { 0.0 };
    is_most(asleep + charged.idle, charges.caused())
}
