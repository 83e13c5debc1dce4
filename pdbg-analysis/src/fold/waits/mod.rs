//! Waiting-time analysis, after Meira and LeBlanc. It explains each wait of an actor at a location.
//!
//! A wait for a signal is explained by the difference between two paths: the signaller's minus the
//! waiter's, since the two last synchronised. Work that both did cancels, however large it is. A
//! wait for a lock is explained by what the holders did meanwhile. Either explanation then replaces
//! the wait in the waiter's own path, so that a chain of waits ends at code.

pub mod comparison;
pub mod culprits;
pub mod explanation;
pub mod groups;
pub mod leads;
pub mod recent;
pub mod starved;
pub mod untraced;

use std::sync::Arc;

use pdbg_core::Nanos;
use pdbg_core::record::{NodeId, ObjectInstance, WaitOutcome};
use pdbg_report::ObjectKind;

use self::comparison::PathComparison;
use self::explanation::WaitExplanation;
use self::groups::{WaitGroups, WaitSite};
use self::leads::{SignalRound, after_other, after_signal};
use self::recent::RecentByObject;
use self::starved::StarvedWorkers;
use self::untraced::UntracedWaits;
use super::actors::sync_points::SyncPartner;
use super::actors::{Actor, Actors};
use super::causality::CausalState;
use super::causality::replay::{ReplayLead, WhatIfReplay};
use super::runtimes::owners::WorkerStarvation;
use crate::catalog::runtime_states::RuntimeState;
use crate::catalog::{Catalog, ObjectInfo};
use crate::collections::map::Map;
use crate::collections::span::{Span, length};
use crate::model::charges::{ChargedTo, Charges};
use crate::model::ids::{ActorId, CodeLocation, ObjectId, WaitRole};
use crate::model::segment::PathSegment;
use crate::thresholds::*;

/// A wait that has just ended.
pub struct EndedWait {
    pub actor: ActorId,
    pub node: NodeId,
    pub instance: ObjectInstance,
    pub relock: Option<ObjectInstance>,
    pub span: Span,
    pub outcome: WaitOutcome,
    /// The running time that all threads' samples during the wait stand for.
    pub load: f64,
    pub starved: Option<WorkerStarvation>,
    /// For an unfinished wait, an actor that is known to hold what it is for.
    pub holder: Option<ActorId>,
}

/// The summary of a wait's explanation, for the timeline.
#[derive(Clone)]
pub struct ExplainedWait {
    pub object: ObjectId,
    pub waiter: CodeLocation,
    pub idle: bool,
    pub is_join: bool,
    pub cause: ChargedTo,
    /// The actor that is most to blame, and up to when.
    pub culprit: Option<(ActorId, Nanos)>,
    /// Only for a wait that may be among the longest.
    pub paths: Option<Arc<PathComparison>>,
}

#[derive(Clone)]
struct SignalRecord {
    actor: ActorId,
    at: Nanos,
    all: bool,
    /// The node whose site has its stack.
    waker: Option<NodeId>,
    causal: CausalState,
    /// The signaller's running and blocked time up to the signal.
    busy: f64,
    /// If the signaller was dormant, for how long it had lived.
    dormant_for: Option<Nanos>,
    round: SignalRound,
}

#[derive(Clone)]
struct HoldRecord {
    actor: ActorId,
    node: NodeId,
    span: Span,
    contents: Charges,
    causal: CausalState,
}

/// The joins of threads that had only slept.
#[derive(Clone, Copy, Default)]
pub struct DormantJoins {
    pub count: u64,
    /// How long they waited while no thread ran, in nanoseconds.
    pub idle: f64,
}

#[derive(Clone, Default)]
pub struct WaitAnalysis {
    signals: RecentByObject<SignalRecord>,
    holds: RecentByObject<HoldRecord>,
    pub groups: WaitGroups,
    pub untraced: UntracedWaits,
    pub replay: WhatIfReplay,
    /// By the probe that launched the construct.
    pub starved: Map<CodeLocation, StarvedWorkers>,
    /// How long workers took to wake for a construct that followed another, in nanoseconds.
    pub restarting: f64,
    pub dormant_joins: DormantJoins,
}

impl WaitAnalysis {
    pub fn signal(
        &mut self,
        id: ActorId,
        at: Nanos,
        instance: ObjectInstance,
        all: bool,
        actor: &mut Actor,
    ) {
        let (causal, busy, round) = (actor.causal.share(), actor.busy, SignalRound::default());
        let dormant_for = actor.is_dormant(at).then(|| at - actor.path.started);
        (actor.has_signalled, actor.last_met) = (true, at);
        let waker = actor.waker.take();
        self.signals.push(
            instance,
            SignalRecord { actor: id, at, all, waker, causal, busy, dormant_for, round },
        );
    }

    pub fn release(
        &mut self,
        id: ActorId,
        span: Span,
        node: NodeId,
        instance: ObjectInstance,
        actors: &mut Actors,
        catalog: &Catalog,
    ) {
        let contents = actors.path_in(id, &span);
        let usual = actors.live_mut(id).and_then(|actor| actor.ledger.usual_length(node));
        self.untraced.note_hold(node, contents.clone(), catalog.location(node), usual);
        if let Some(actor) = actors.live_mut(id) {
            self.holds.push(
                instance,
                HoldRecord { actor: id, node, span, contents, causal: actor.causal.share() },
            );
        }
    }

    pub fn explain(
        &mut self,
        wait: &EndedWait,
        actors: &mut Actors,
        catalog: &Catalog,
        is_shown: &dyn Fn(ObjectId, bool) -> bool,
    ) -> Option<ExplainedWait> {
        let (object, mut role) = (catalog.object_at(wait.node)?, catalog.node(wait.node).role?);
        let (kind, waiter, span) =
            (catalog.object(object).kind, catalog.location(wait.node), wait.span.clone());
        let mut explanation = WaitExplanation::new(span.start);
        let mut signal = None;
        let runtime_state =
            catalog.node(wait.node).runtime_state.filter(|_| role == WaitRole::Work);
        let is_between = matches!(wait.starved, Some(WorkerStarvation::Between { .. }));
        if wait.starved.is_some() && wait.outcome != WaitOutcome::Unfinished {
            role = WaitRole::Starved;
        } else if runtime_state == Some(RuntimeState::RayonCaller)
            && wait.outcome != WaitOutcome::Unfinished
        {
            role = WaitRole::Join;
        }
        match wait.outcome {
            _ if Self::by_finisher(wait, actors, &mut explanation) => {}
            WaitOutcome::Unfinished if role == WaitRole::Lock => {
                self.by_open_hold(wait, actors, &mut explanation)
            }
            WaitOutcome::Unfinished => explanation.add_only(span.end, ChargedTo::Unexplained),
            // The hold that outlasted the wait has not ended yet.
            WaitOutcome::TimedOut if kind.is_lock() => self.by_holds(
                span.end,
                wait.instance,
                ChargedTo::Unexplained,
                actors,
                &mut explanation,
            ),
            _ if kind.is_lock() => self.by_holds(
                span.end,
                wait.instance,
                ChargedTo::Untraced(wait.node),
                actors,
                &mut explanation,
            ),
            WaitOutcome::TimedOut => {
                explanation.add_sleep(span.end, waiter);
                self.untraced.note_wait(wait, &explanation.charges, None);
            }
            WaitOutcome::Woken | WaitOutcome::Unsignalled => {
                signal = self.find_signal(wait, role, catalog.object(object));
                match signal
                    .and_then(|index| Some(self.signals.get_mut(wait.instance)?[index].clone()))
                {
                    Some(found) => {
                        if role == WaitRole::Work
                            && is_for_own_work(
                                wait,
                                &found,
                                catalog.object(object),
                                runtime_state,
                                actors,
                            )
                        {
                            role = WaitRole::Join;
                        }
                        if role == WaitRole::Lock {
                            self.by_earlier_wakers(wait, found.at, actors, &mut explanation);
                        }
                        self.by_signal(wait, &found, role, actors, catalog, &mut explanation);
                    }
                    None => explanation.add_only(span.end, without_signal(wait, kind)),
                }
            }
        }
        let unfinished = wait.outcome == WaitOutcome::Unfinished;
        let idle = explanation
            .is_idle(if is_between { WaitRole::Work } else { role }, wait.outcome)
            || runtime_state == Some(RuntimeState::TokioIdleBlocking)
            || (unfinished
                && role == WaitRole::Lock
                && is_behind_idle_holder(wait, actors, catalog));
        for &(culprit, _) in explanation.culprits.iter().filter(|_| !idle && role != WaitRole::Join)
        {
            actors.live_mut(culprit).into_iter().for_each(|actor| actor.has_delayed_others = true);
        }
        if role == WaitRole::Starved && !idle {
            self.note_starved(wait, &explanation, catalog);
        }
        let site = WaitSite { object, role, waiter, idle };
        let what_if = self.groups.note(site, wait, &explanation, kind, actors.max_tracked());
        let slot = (!idle && !unfinished && !matches!(role, WaitRole::Join | WaitRole::Starved))
            .then(|| self.claim(what_if, span.end - span.start, actors))
            .flatten();
        let lead =
            match signal.and_then(|index| self.signals.get_mut(wait.instance)?.get_mut(index)) {
                Some(signal) => {
                    let lead = after_signal(wait, signal, role, slot, &explanation, actors);
                    if let (WaitRole::Barrier, Some(slot)) = (role, slot) {
                        self.replay.note_round(slot, lead, signal.round.actors());
                    }
                    lead
                }
                None => after_other(wait, role, slot, &explanation, actors),
            };
        let (cause, culprit) = (explanation.cause(), explanation.worst());
        let is_compared = culprit.is_some() && is_shown(object, idle);
        let paths = is_compared.then(|| Arc::new(explanation.paths(actors)));
        let waited = ExplainedWait {
            object,
            waiter,
            idle,
            is_join: role == WaitRole::Join,
            cause,
            culprit,
            paths,
        };
        Self::pass_on(wait, site, explanation, lead, actors.live_mut(wait.actor)?);
        Some(waited)
    }

    /// The waiter resumes, with the explanation in place of its wait.
    fn pass_on(
        wait: &EndedWait,
        site: WaitSite,
        explanation: WaitExplanation,
        lead: ReplayLead,
        actor: &mut Actor,
    ) {
        actor.causal.lead = lead;
        if let Some((culprit, _)) = explanation.worst() {
            actor.path.culprits.note(site.object, culprit, wait.span.clone());
        }
        explanation.continue_path(wait.actor, &mut actor.causal);
        match (site.role, site.idle) {
            (_, true) => actor.waited.idle += length(&wait.span),
            (WaitRole::Join, false) => actor.waited.joining += length(&wait.span),
            _ => actor.waited.lost += length(&wait.span),
        }
        actor.last_met = wait.span.end;
        if site.role == WaitRole::Join {
            actor.began_to_join(wait.actor, wait.span.start);
        }
        if wait.outcome == WaitOutcome::Unfinished {
            actor.waited.endless_since = Some(wait.span.start);
            actor.waited.idle_at = (site.idle && site.role == WaitRole::Work).then_some(wait.node);
        }
        for (span, terms) in explanation.into_path() {
            let terms = if site.idle { terms.into_idle() } else { terms };
            actor.path.push(PathSegment::even(span, terms.through(site.object)));
        }
    }
}

/// What a wait is charged to if its signal was not found.
fn without_signal(wait: &EndedWait, kind: ObjectKind) -> ChargedTo {
    match (kind, wait.outcome) {
        // The signal had already been given when the wait began.
        (ObjectKind::Join, _)
        | (ObjectKind::Channel | ObjectKind::Barrier, WaitOutcome::Unsignalled) => {
            ChargedTo::WakeUp
        }
        _ => ChargedTo::Unexplained,
    }
}

/// Whether an actor is waiting for work that it has handed to its children, which counts as a join.
fn is_for_own_work(
    wait: &EndedWait,
    signal: &SignalRecord,
    object: &ObjectInfo,
    runtime_state: Option<RuntimeState>,
    actors: &mut Actors,
) -> bool {
    let Some(culprit) = actors.path(signal.actor) else { return false };
    if object.is_channel() || culprit.parent.is_none_or(|(parent, _)| parent != wait.actor) {
        return false;
    }
    // The end of a scope whose frame was inlined away, or has no symbol.
    let is_first = object.kind == ObjectKind::Hidden
        && culprit.sync_points.last(SyncPartner::Actor(wait.actor)).is_none();
    // A caller of a pool wakes it, and has nothing to do until it is done.
    let delegates = |waiter: &mut Actor| {
        waiter.has_signalled
            && (wait.span.start - waiter.last_met).as_f64() < NEGLIGIBLE_SHARE * length(&wait.span)
    };
    let is_in_block_on = runtime_state == Some(RuntimeState::TokioOwn);
    is_first || is_in_block_on || actors.live_mut(wait.actor).is_some_and(delegates)
}

/// Whether a lock that was never acquired is likely held by a thread that is waiting for work: one
/// that has used the lock, or for a hidden lock, one that waits in the same probe.
fn is_behind_idle_holder(wait: &EndedWait, actors: &Actors, catalog: &Catalog) -> bool {
    let (lock, probe) = (catalog.object_at(wait.node), catalog.node(wait.node).parent);
    let is_hidden = lock.is_some_and(|lock| catalog.object(lock).kind == ObjectKind::Hidden);
    let mut idle = actors.all_live().filter_map(|(_, actor)| Some((actor, actor.waited.idle_at?)));
    idle.any(|(actor, at)| {
        (is_hidden && catalog.node(at).parent == probe)
            || actor.ledger.nodes().any(|node| catalog.object_at(node) == lock)
    })
}
