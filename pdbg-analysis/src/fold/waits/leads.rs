//! What a wait does to the waiter's lead, under its own what-if and under every other.

use pdbg_core::Nanos;
use pdbg_core::record::NodeId;

use super::explanation::WaitExplanation;
use super::{EndedWait, SignalRecord, WaitAnalysis};
use crate::catalog::Catalog;
use crate::collections::span::length;
use crate::fold::actors::{Actor, Actors};
use crate::fold::causality::replay::{ReplayLead, ReplaySlot, WhatIf};
use crate::model::ids::{ActorId, WaitRole};

/// The waiters that one signal has released so far.
#[derive(Clone, Default)]
pub(super) struct SignalRound {
    count: u32,
    /// The sum of their arrivals' leads over the signal, under the what-if of even shares.
    early: f64,
    /// The signaller's own lead under that what-if.
    own: f64,
    /// The sum and the longest of the times that they took to wake.
    latency: f64,
    longest_latency: f64,
}

impl SignalRound {
    pub(super) fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The waiters so far, and the signaller.
    pub(super) fn actors(&self) -> u32 {
        self.count + 1
    }
}

impl WaitAnalysis {
    /// Brings an actor's lead up to date with the waiters that were seen after it at its last
    /// barrier. Call it before the lead is read. Correcting all at each waiter would be quadratic.
    pub fn catch_up(&mut self, actor: &mut Actor) {
        let Some((instance, at, known)) = actor.last_round.take() else { return };
        let Some(signals) = self.signals.get_mut(instance) else { return };
        let index = signals.partition_point(|signal| signal.at < at);
        if let Some(signal) = signals.get(index).filter(|signal| signal.at == at) {
            actor.causal.lead = actor.causal.lead.shifted(known, signal.causal.lead);
            actor.last_round = Some((instance, at, signal.causal.lead));
        }
    }

    pub(super) fn claim(
        &mut self,
        what_if: WhatIf,
        wait: Nanos,
        actors: &mut Actors,
    ) -> Option<ReplaySlot> {
        let (slot, taken_over) = self.replay.claim(what_if, wait)?;
        if taken_over {
            actors.forget(slot);
        }
        Some(slot)
    }

    /// Takes in brief waits that left no events. Under a lock's what-if, they would not have
    /// happened.
    pub fn untraced(
        &mut self,
        id: ActorId,
        node: NodeId,
        wait: Nanos,
        actors: &mut Actors,
        catalog: &Catalog,
    ) {
        if wait > Nanos::ZERO
            && let (Some(object), Some(role)) = (catalog.object_at(node), catalog.node(node).role)
            && role != WaitRole::Join
            && let Some(slot) = self.claim(self.groups.what_if(object, role), wait, actors)
            && let Some(actor) = actors.live_mut(id)
        {
            // At a barrier this is a lead over the others, which the next traced round averages
            // out.
            let share = match role {
                WaitRole::Lock => 1.0,
                WaitRole::Barrier => self.untraced.caused_share(node, catalog),
                _ => 0.0,
            };
            actor.causal.lead[slot] += share * wait.as_f64();
            match role {
                WaitRole::Barrier => self.replay.note_untraced(slot, share * wait.as_f64()),
                WaitRole::Work | WaitRole::Room => {
                    actor.untraced_slack +=
                        self.untraced.caused_share(node, catalog) * wait.as_f64();
                }
                _ => {}
            }
        }
    }
}

/// The lead of a waiter's arrival, as seen from the moment `at` which it was released.
#[inline(never)]
fn arrival(wait: &EndedWait, at: Nanos, actors: &mut Actors) -> ReplayLead {
    let lead = actors.live_mut(wait.actor).map(|actor| actor.causal.lead).unwrap_or_default();
    lead.plus(length(&(wait.span.start..at)))
}

/// The waiter's lead after a wait that no signal ended.
pub(super) fn after_other(
    wait: &EndedWait,
    role: WaitRole,
    slot: Option<ReplaySlot>,
    explanation: &WaitExplanation,
    actors: &mut Actors,
) -> ReplayLead {
    let mut lead = match explanation.release() {
        Some((at, holder)) => arrival(wait, at, actors).min(holder),
        None => arrival(wait, wait.span.start, actors),
    };
    if let Some(slot) = slot.filter(|_| role == WaitRole::Lock) {
        lead[slot] = arrival(wait, wait.span.end, actors)[slot];
    }
    lead
}

/// The waiter's lead after a wait that `signal` ended. The signaller's may change too.
pub(super) fn after_signal(
    wait: &EndedWait,
    signal: &mut SignalRecord,
    role: WaitRole,
    slot: Option<ReplaySlot>,
    explanation: &WaitExplanation,
    actors: &mut Actors,
) -> ReplayLead {
    // A signaller that is further ahead would have ended the untraced waits before this one sooner too.
    let slack =
        actors.live_mut(wait.actor).filter(|_| matches!(role, WaitRole::Work | WaitRole::Room));
    let slack = slack.map_or(0.0, |actor| std::mem::take(&mut actor.untraced_slack));
    let own = arrival(wait, signal.at, actors).plus(slack);
    let before = signal.causal.lead;
    let mut after = before;
    signal.round.count += 1;
    match (role, slot) {
        (WaitRole::Lock, _) => return after_other(wait, role, slot, explanation, actors),
        (WaitRole::Join, _) if signal.dormant_for.is_some() => {
            return arrival(wait, wait.span.start, actors);
        }
        (WaitRole::Barrier, _) => {
            // Under a what-if, another actor may be the last to arrive.
            after = before.min(own);
            if let Some(slot) = slot {
                let (waiter, latency) =
                    (own[slot] - unavoidable(explanation), length(&(signal.at..wait.span.end)));
                after[slot] = signal.round.balance(before[slot], waiter, latency);
            }
        }
        (WaitRole::Work | WaitRole::Room, Some(slot)) => {
            if let Some(stage) = actors.live_mut(signal.actor) {
                let fresh = (signal.busy - stage.sped_up[slot]).max(0.0);
                stage.sped_up[slot] += fresh;
                after[slot] += fresh / 2.0;
            }
        }
        _ => {}
    }
    signal.causal.lead = after;
    if let Some(actor) = actors.live_mut(signal.actor) {
        actor.causal.lead = actor.causal.lead.shifted(before, after);
    }
    if role == WaitRole::Barrier {
        if let Some(waiter) = actors.live_mut(wait.actor) {
            waiter.last_round = Some((wait.instance, signal.at, after));
        }
        return after;
    }
    // Under a what-if that speeds this child up, the parent may have to wait for another.
    let children = actors
        .live_mut(wait.actor)
        .and_then(|actor| actor.children_ended.filter(|_| role == WaitRole::Join));
    let children = children.map(|ended| ended.plus(wait.span.end.as_f64()));
    children.into_iter().fold(own.min(after), ReplayLead::min)
}

/// The part of a wait for the last arriver that even shares would not remove.
fn unavoidable(explanation: &WaitExplanation) -> f64 {
    let before_signal = explanation.culprits.iter().map(|culprit| culprit.1).sum::<f64>();
    let charges = &explanation.charges;
    (before_signal - charges.caused() + charges.sum().preempted).max(0.0)
}

impl SignalRound {
    /// With even shares, all arrive at the mean of their arrivals, but for the last to be woken, who
    /// then comes last. `signaller` counts only on the first call.
    fn balance(&mut self, signaller: f64, waiter: f64, latency: f64) -> f64 {
        if self.count == 1 {
            self.own = signaller;
        }
        self.early += waiter;
        self.latency += latency;
        self.longest_latency = self.longest_latency.max(latency);
        let staggered = self.longest_latency - self.latency / f64::from(self.count);
        (self.own + self.early) / f64::from(self.actors()) - staggered
    }
}
