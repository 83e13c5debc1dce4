//! Waiting-time analysis, after Meira and LeBlanc.
//!
//! A wait for a signal is explained by the difference between two paths: the signaller's minus the
//! waiter's, since the two last met. Work that both did cancels, however large it is. A wait for a
//! lock is explained by what the holders did meanwhile. Either explanation then stands in for the
//! wait in the waiter's own path, so that a chain of waits ends at code.

mod classes;
mod explanation;
mod meetings;
mod recent;
mod remedies;
mod untraced;

use pdbg_core::Nanos;
use pdbg_core::record::{Instance, NodeId, Outcome, ThreadId};

pub(super) use self::classes::{Class, Classes, Parties, Place};
use self::explanation::Explanation;
pub(super) use self::meetings::Meetings;
use self::meetings::Partner;
use self::recent::Recent;
pub(super) use self::untraced::Untraced;
use super::catalog::{Catalog, ObjectId, Role};
use super::history::{Span, Stretch, length, overlap};
use super::progress::{Lead, Progress, Replay};
use super::terms::{Source, Split, Terms};
use super::threads::{Thread, Threads};
use crate::ObjectKind;

/// A wait that has just ended.
pub(super) struct Ended {
    pub(super) thread: ThreadId,
    pub(super) node: NodeId,
    pub(super) instance: Instance,
    pub(super) relock: Option<Instance>,
    pub(super) span: Span,
    pub(super) outcome: Outcome,
    /// The running time that all threads' samples during it stand for.
    pub(super) load: f64,
}

#[derive(Clone)]
struct Signal {
    thread: ThreadId,
    at: Nanos,
    all: bool,
    progress: Progress,
    /// The signaller's running and blocked time up to it.
    busy: f64,
    round: remedies::Round,
}

#[derive(Clone)]
struct Hold {
    thread: ThreadId,
    node: NodeId,
    span: Span,
    progress: Progress,
}

#[derive(Clone, Default)]
pub(super) struct Waits {
    signals: Recent<Signal>,
    holds: Recent<Hold>,
    pub(super) classes: Classes,
    pub(super) untraced: Untraced,
    pub(super) replay: Replay,
}

impl Waits {
    pub(super) fn signal(
        &mut self,
        id: ThreadId,
        at: Nanos,
        instance: Instance,
        all: bool,
        thread: &mut Thread,
    ) {
        let (progress, busy, round) =
            (thread.progress.share(), thread.busy, remedies::Round::default());
        self.signals.push(instance, Signal { thread: id, at, all, progress, busy, round });
    }

    pub(super) fn release(
        &mut self,
        id: ThreadId,
        span: Span,
        node: NodeId,
        instance: Instance,
        threads: &mut Threads,
    ) {
        self.untraced.note_hold(
            node,
            &threads.path_in(id, &span).positive(),
            span.end - span.start,
        );
        if let Some(thread) = threads.live_mut(id) {
            self.holds
                .push(instance, Hold { thread: id, node, span, progress: thread.progress.share() });
        }
    }

    pub(super) fn explain(&mut self, wait: &Ended, threads: &mut Threads, catalog: &Catalog) {
        let (Some(object), Some(mut role)) =
            (catalog.object_at(wait.node), catalog.node(wait.node).role)
        else {
            return;
        };
        let (kind, waiter, span) =
            (catalog.object(object).kind, catalog.source(wait.node), wait.span.clone());
        let mut explanation = Explanation::new(span.start);
        let mut signal = None;
        match wait.outcome {
            Outcome::Unfinished => explanation.add_only(span.end, Source::Unexplained),
            // The hold that outlasted it has not ended yet.
            Outcome::TimedOut if kind.is_lock() => self.by_holds(
                span.end,
                wait.instance,
                Source::Unexplained,
                threads,
                &mut explanation,
            ),
            _ if kind.is_lock() => self.by_holds(
                span.end,
                wait.instance,
                Source::Untraced(object),
                threads,
                &mut explanation,
            ),
            Outcome::TimedOut => explanation.add_sleep(span.end, waiter),
            Outcome::Woken | Outcome::Unsignalled => {
                signal = self.find_signal(wait, role);
                match signal
                    .and_then(|index| Some(self.signals.get_mut(wait.instance)?[index].clone()))
                {
                    Some(found) => {
                        if kind == ObjectKind::Hidden
                            && role == Role::Work
                            && is_first_from_child(wait, &found, threads)
                        {
                            role = Role::Join;
                        }
                        if role == Role::Lock {
                            self.by_earlier_wakers(wait, found.at, threads, &mut explanation);
                        }
                        self.by_signal(wait, &found, object, role, threads, &mut explanation);
                    }
                    None => explanation.add_only(span.end, without_signal(wait, kind)),
                }
            }
        }
        let idle = explanation.is_idle(role, wait.outcome);
        let place = Place { object, role, waiter, idle };
        let remedy = self.classes.note(place, wait, &explanation, kind);
        let slot = (!idle && role != Role::Join)
            .then(|| self.claim(remedy, span.end - span.start, threads))
            .flatten();
        let lead = match signal
            .and_then(|index| self.signals.get_mut(wait.instance)?.get_mut(index))
        {
            Some(signal) => remedies::after_signal(wait, signal, role, slot, &explanation, threads),
            None => remedies::after_other(wait, role, slot, &explanation, threads),
        };
        if let Some(thread) = threads.live_mut(wait.thread) {
            Self::pass_on(wait, place, explanation, lead, thread);
        }
    }

    /// The waiter goes on, with the explanation in place of its wait.
    fn pass_on(
        wait: &Ended,
        place: Place,
        explanation: Explanation,
        lead: Lead,
        thread: &mut Thread,
    ) {
        thread.progress.lead = lead;
        explanation.continue_trail(&mut thread.progress.trail);
        match (place.role, place.idle) {
            (_, true) => thread.waited.idle += length(&wait.span),
            (Role::Join, false) => thread.waited.joining += length(&wait.span),
            _ => {}
        }
        if place.role == Role::Join {
            thread.began_to_join(wait.thread, wait.span.start);
        }
        if wait.outcome == Outcome::Unfinished {
            thread.waited.for_good = Some(wait.span.start);
        }
        for (span, terms) in explanation.into_path() {
            let terms = if place.idle { terms.into_idle() } else { terms };
            thread.path.push(Stretch::even(span, terms.through(place.object)));
        }
    }

    /// The signal that ended a wait: the first during it that no other waiter has used up.
    fn find_signal(&mut self, wait: &Ended, role: Role) -> Option<usize> {
        let signals = self.signals.get_mut(wait.instance)?;
        let first = signals.partition_point(|signal| signal.at < wait.span.start);
        let end = signals.partition_point(|signal| signal.at <= wait.span.end);
        // The last arriver may have come between this thread's arrival and its reading of the clock.
        let earliest = if role == Role::Barrier && wait.outcome == Outcome::Woken {
            first.saturating_sub(1)
        } else {
            first
        };
        let of_others = |from| (from..end).filter(|&index| signals[index].thread != wait.thread);
        let unused =
            of_others(first).find(|&index| signals[index].all || signals[index].round.is_empty());
        // A scope is waited for until the last of its threads is done.
        unused.filter(|_| role != Role::Join).or_else(|| of_others(earliest).next_back())
    }

    fn by_signal(
        &mut self,
        wait: &Ended,
        signal: &Signal,
        object: ObjectId,
        role: Role,
        threads: &mut Threads,
        explanation: &mut Explanation,
    ) {
        let (since, signalled) = (explanation.end(), signal.at.max(wait.span.start));
        let met = match (threads.path(wait.thread), threads.path(signal.thread)) {
            // Threads that meet at a lock are at no common point in their work.
            (Some(waiter), Some(culprit)) if role != Role::Lock => {
                let met = waiter.meetings.last_with(
                    signal.thread,
                    &culprit.meetings,
                    role == Role::Barrier,
                );
                let together = if role == Role::Join {
                    culprit.started
                } else {
                    waiter.started.min(culprit.started)
                };
                met.unwrap_or(together).min(since)
            }
            _ => since,
        };
        if signalled > since {
            let mut difference = threads.path_in(signal.thread, &(met..signalled));
            // A negative term here would turn positive, and at the next wait negative again. So a
            // consumer of two producers would blame every wait on how those two once differed.
            let own = threads.path_in(wait.thread, &(met..since)).without_losses();
            explanation.like_work = own.in_common(&difference);
            difference.add_scaled(&own, -1.0);
            explanation.own_work =
                length(&(met..since)) - own.get(Source::WakeUp) - own.passed_on();
            explanation.add(signalled, difference);
            explanation.blame(signal.thread, length(&(since..signalled)));
            explanation.released(signalled, &signal.progress);
        }
        match wait.relock {
            Some(lock) => self.by_holds(wait.span.end, lock, Source::WakeUp, threads, explanation),
            None => explanation.add_only(wait.span.end, Source::WakeUp),
        }
        self.untraced.note_wait(object, &explanation.charges, signalled - wait.span.start);
        for (thread, other) in [(wait.thread, signal.thread), (signal.thread, wait.thread)] {
            if let Some(thread) = threads.live_mut(thread).filter(|_| role != Role::Lock) {
                let partner = if role == Role::Barrier {
                    Partner::Barrier(wait.instance)
                } else {
                    Partner::Thread(other)
                };
                thread.path.meetings.note(partner, signal.at);
            }
        }
    }

    /// A hidden lock's holds are not seen. But each of its wakes is a release, by whoever held it
    /// since the one before.
    fn by_earlier_wakers(
        &mut self,
        wait: &Ended,
        before: Nanos,
        threads: &Threads,
        explanation: &mut Explanation,
    ) {
        let Some(signals) = self.signals.get_mut(wait.instance) else { return };
        let first = signals.partition_point(|signal| signal.at <= wait.span.start);
        for signal in signals.range(first..).take_while(|signal| signal.at < before) {
            let held = explanation.end()..signal.at;
            explanation.blame(signal.thread, length(&held));
            explanation.add(signal.at, threads.path_in(signal.thread, &held));
        }
    }

    /// Charges the time up to `until` to the holds of `lock`, and to `otherwise` where there was
    /// none. Of readers that held it together, the last to leave is the one that kept the waiter out.
    fn by_holds(
        &mut self,
        until: Nanos,
        lock: Instance,
        otherwise: Source,
        threads: &Threads,
        explanation: &mut Explanation,
    ) {
        let span = explanation.end()..until;
        let (mut terms, mut rest, mut released) = (Terms::default(), span.clone(), None);
        let holds = self.holds.get_mut(lock).into_iter().flat_map(|holds| holds.iter().rev());
        for hold in holds
            .filter(|hold| hold.span.end <= until)
            .take_while(|hold| hold.span.end > span.start)
        {
            if otherwise != Source::WakeUp {
                self.untraced
                    .note_explained_blocking(hold.node, length(&overlap(&hold.span, &span)));
            }
            let part = overlap(&hold.span, &rest);
            if !part.is_empty() {
                terms.add_scaled(&threads.path_in(hold.thread, &part), 1.0);
                explanation.blame(hold.thread, length(&part));
                released.get_or_insert(hold);
                rest.end = part.start;
            }
        }
        if let Some(last) = released {
            terms.add(
                otherwise,
                Split::running(length(&(span.start..last.span.end)) - terms.sum().total()),
            );
            explanation.add(last.span.end, terms);
            explanation.released(last.span.end, &last.progress);
        }
        explanation.add_only(until, otherwise);
    }
}

/// What to charge a wait to whose signal was not found.
fn without_signal(wait: &Ended, kind: ObjectKind) -> Source {
    match (kind, wait.outcome) {
        // What it waited for was already under way when it began.
        (ObjectKind::Join, _)
        | (ObjectKind::Channel | ObjectKind::Barrier, Outcome::Unsignalled) => Source::WakeUp,
        _ => Source::Unexplained,
    }
}

/// A thread that its own child wakes for the first time is most likely at the end of a scope whose
/// frame was inlined away, or has no symbol.
fn is_first_from_child(wait: &Ended, signal: &Signal, threads: &Threads) -> bool {
    let paths = threads.path(wait.thread).zip(threads.path(signal.thread));
    paths.is_some_and(|(waiter, culprit)| {
        culprit.parent.is_some_and(|(parent, _)| parent == wait.thread)
            && waiter.meetings.last_with(signal.thread, &culprit.meetings, false).is_none()
    })
}
