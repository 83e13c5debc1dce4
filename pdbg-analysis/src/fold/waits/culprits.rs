//! Finds who ended a wait, and what they were doing.

use pdbg_core::Nanos;
use pdbg_core::record::{BRIEF_HOLD, ObjectInstance, WaitOutcome};
use pdbg_report::ObjectKind;

use super::explanation::WaitExplanation;
use super::{EndedWait, SignalRecord, WaitAnalysis};
use crate::catalog::{Catalog, ObjectInfo};
use crate::collections::span::{length, overlap};
use crate::fold::actors::Actors;
use crate::fold::actors::sync_points::SyncPartner;
use crate::model::charges::{ChargedTo, Charges, TimeByState};
use crate::model::ids::WaitRole;
use crate::thresholds::*;

impl WaitAnalysis {
    /// The signal that ended a wait: the first during it that no other waiter has used up.
    pub(super) fn find_signal(
        &mut self,
        wait: &EndedWait,
        role: WaitRole,
        object: &ObjectInfo,
    ) -> Option<usize> {
        let signals = self.signals.get_mut(wait.instance)?;
        let first = signals.partition_point(|signal| signal.at < wait.span.start);
        let end = signals.partition_point(|signal| signal.at <= wait.span.end);
        // The last actor to arrive may have come between this one's arrival and its reading of the
        // clock.
        let earliest = if role == WaitRole::Barrier && wait.outcome == WaitOutcome::Woken {
            first.saturating_sub(1)
        } else {
            first
        };
        let of_others = |from| (from..end).filter(|&index| signals[index].actor != wait.actor);
        let unused =
            of_others(first).find(|&index| signals[index].all || signals[index].round.is_empty());
        // A scope is waited for until the last of its threads is done, and some locks until their
        // last release.
        unused
            .filter(|_| role != WaitRole::Join && !object.lasts_until_acquired)
            .or_else(|| of_others(earliest).next_back())
    }

    pub(super) fn by_signal(
        &mut self,
        wait: &EndedWait,
        signal: &SignalRecord,
        role: WaitRole,
        actors: &mut Actors,
        catalog: &Catalog,
        explanation: &mut WaitExplanation,
    ) {
        let (since, signalled) = (explanation.end(), signal.at.max(wait.span.start));
        let before_launch = Self::before_launch(wait, &(since..signalled), actors);
        let mut is_typical = true;
        let met = match (actors.path(wait.actor), actors.path(signal.actor)) {
            // Actors that meet at a lock are at no common point in their work.
            (Some(waiter), Some(culprit)) if role != WaitRole::Lock && before_launch.is_none() => {
                let met = waiter.sync_points.last_with(
                    signal.actor,
                    &culprit.sync_points,
                    role == WaitRole::Barrier,
                );
                let together = if role == WaitRole::Join {
                    culprit.started
                } else {
                    waiter.started.min(culprit.started)
                };
                is_typical = met.is_some() || role != WaitRole::Barrier;
                met.unwrap_or(together).min(since)
            }
            _ => since,
        };
        if signalled > since {
            // Negative terms in the culprit's path are of comparisons that began before this one.
            // Passed from thread to thread of a pool, they would grow without bound.
            let mut difference = before_launch.unwrap_or_else(|| {
                actors.path_in(signal.actor, &(met..signalled)).without_negatives()
            });
            // One in the waiter's would turn positive, and at the next wait negative again. A
            // consumer of two producers would then blame every wait on how those two once differed.
            let own = actors.path_in(wait.actor, &(met..since)).without_negatives();
            explanation.like_work = own.in_common(&difference);
            difference.add_scaled(&own, -1.0);
            // Over rounds that were not traced, the two paths differ by more than this wait for no reason.
            let untraced = own.get(ChargedTo::Untraced(wait.node));
            if role == WaitRole::Barrier && untraced > length(&(since..signalled)) {
                is_typical = false;
                difference =
                    self.untraced.like_the_untraced(wait.node, catalog).unwrap_or(difference);
            }
            explanation.own_work =
                length(&(met..since)) - own.get(ChargedTo::WakeUp) - own.passed_on();
            if role == WaitRole::Work {
                let ran = explanation.own_work.min(own.sum().running);
                explanation.is_in_herd =
                    signal.all && !signal.round.is_empty() && ran < BRIEF_HOLD.as_f64();
                let sides = [(wait.actor, met..since), (signal.actor, met..signalled)];
                explanation.samples = sides.map(|(actor, span)| {
                    actors.path(actor).map(|path| path.own_samples(&span)).unwrap_or_default()
                });
            }
            explanation.own_path = Some((met, own));
            if let Some(node) = signal.waker {
                let waker = ChargedTo::Waker { node, is_release: role == WaitRole::Lock };
                difference
                    .add(waker, TimeByState::annotated(length(&(wait.span.start..signalled))));
            }
            explanation.add(signalled, difference);
            explanation.blame(signal.actor, &(since..signalled));
            if role == WaitRole::Join && signal.dormant_for.is_some() {
                self.dormant_joins.count += 1;
                self.dormant_joins.idle += (length(&(since..signalled)) - wait.load).max(0.0);
            }
            // A ticker that is told to stop and then joined was not what the run waited for. A worker
            // that hands back one result after another is, though it only sleeps.
            let is_repeated = || {
                let object = catalog.object_at(wait.node)?;
                let waiter = actors.path(wait.actor)?;
                let is_join = catalog.object(object).kind == ObjectKind::Join;
                waiter.culprits.at(object, &(waiter.started..since)).filter(|_| !is_join)
            };
            if role != WaitRole::Join
                || signal.dormant_for.is_none_or(|life| {
                    length(&(since..signalled)) > NEGLIGIBLE_SHARE * life.as_f64()
                })
                || is_repeated().is_some()
            {
                explanation.released(signalled, &signal.causal);
            }
        }
        match wait.relock {
            Some(lock) => {
                self.by_holds(wait.span.end, lock, ChargedTo::WakeUp, actors, explanation)
            }
            None => explanation.add_only(wait.span.end, ChargedTo::WakeUp),
        }
        match is_typical {
            true => self.untraced.note_wait(
                wait,
                &explanation.charges,
                Some(signalled - wait.span.start),
            ),
            false => self.untraced.note_untypical(wait.node, &explanation.charges),
        }
        for (actor, other) in [(wait.actor, signal.actor), (signal.actor, wait.actor)] {
            if let Some(actor) = actors.live_mut(actor).filter(|_| role != WaitRole::Lock) {
                let partner = if role == WaitRole::Barrier {
                    SyncPartner::Barrier(wait.instance)
                } else {
                    SyncPartner::Actor(other)
                };
                actor.path.sync_points.note(partner, signal.at);
            }
        }
    }

    /// A hidden lock's holds are not seen. But each of its wakes is a release, by the actor that
    /// held it since the wake before.
    pub(super) fn by_earlier_wakers(
        &mut self,
        wait: &EndedWait,
        before: Nanos,
        actors: &Actors,
        explanation: &mut WaitExplanation,
    ) {
        let Some(signals) = self.signals.get_mut(wait.instance) else { return };
        let mut next = signals.partition_point(|signal| signal.at <= wait.span.start);
        let end = signals.partition_point(|signal| signal.at < before);
        let is_long = end.saturating_sub(next) as u64 > MAX_HOLDS_PER_WAIT;
        let step = if is_long { before - wait.span.start } else { Nanos::ZERO };
        while next < end {
            // The hold that goes on a step from here stands for those that are skipped.
            let since = explanation.end();
            let until = since + step.per(MAX_HOLDS_PER_WAIT);
            let index = signals.partition_point(|signal| signal.at < until).clamp(next, end - 1);
            let signal = &signals[index];
            let held = if index > next { signals[index - 1].at } else { since }..signal.at;
            let mut terms = Charges::default();
            terms.add_as(&actors.path_in(signal.actor, &held), length(&(since..signal.at)));
            explanation.blame(signal.actor, &(since..signal.at));
            explanation.add(signal.at, terms);
            next = index + 1;
        }
    }

    /// Charges an unfinished wait to the holds that have ended, and the rest to what the holder has done
    /// since.
    pub(super) fn by_open_hold(
        &mut self,
        wait: &EndedWait,
        actors: &Actors,
        explanation: &mut WaitExplanation,
    ) {
        let last = self.holds.get_mut(wait.instance).and_then(|holds| holds.last());
        if let Some(released) = last.map(|hold| hold.span.end).filter(|&at| at > wait.span.start) {
            let otherwise = ChargedTo::Untraced(wait.node);
            self.by_holds(released, wait.instance, otherwise, actors, explanation);
        }
        let rest = explanation.end()..wait.span.end;
        let mut terms = Charges::default();
        if let Some(holder) = wait.holder.filter(|&holder| holder != wait.actor) {
            terms = actors.path_in(holder, &rest);
            explanation.blame(holder, &rest);
        }
        let unknown = length(&rest) - terms.sum().total();
        terms.add(ChargedTo::Unexplained, TimeByState::running(unknown.max(0.0)));
        explanation.add(rest.end, terms);
    }

    /// Charges the time up to `until` to the holds of `lock`, and to `otherwise` where there was
    /// none. Of readers that held it together, the last to leave is the one that kept the waiter out.
    pub(super) fn by_holds(
        &mut self,
        until: Nanos,
        lock: ObjectInstance,
        otherwise: ChargedTo,
        actors: &Actors,
        explanation: &mut WaitExplanation,
    ) {
        let span = explanation.end()..until;
        let (mut terms, mut rest, mut released) = (Charges::default(), span.clone(), None);
        let holds = self.holds.get_mut(lock).into_iter().flat_map(|holds| holds.iter().rev());
        for hold in holds
            .filter(|hold| hold.span.end <= until)
            .take_while(|hold| hold.span.end > span.start)
        {
            if otherwise != ChargedTo::WakeUp {
                self.untraced
                    .note_explained_blocking(hold.node, length(&overlap(&hold.span, &span)));
            }
            let part = overlap(&hold.span, &rest);
            if !part.is_empty() {
                let cut = (part != hold.span).then(|| actors.path_in(hold.actor, &part));
                terms.add_scaled(cut.as_ref().unwrap_or(&hold.contents), 1.0);
                explanation.blame(hold.actor, &part);
                released.get_or_insert(hold);
                rest.end = part.start;
            }
        }
        if let Some(last) = released {
            terms.add(
                otherwise,
                TimeByState::running(length(&(span.start..last.span.end)) - terms.sum().total()),
            );
            explanation.add(last.span.end, terms);
            explanation.released(last.span.end, &last.causal);
        }
        explanation.add_only(until, otherwise);
    }
}
