//! Waiting-time analysis, after Meira and LeBlanc.
//!
//! A wait for a signal is explained by the difference between two paths: the signaller's minus the
//! waiter's, since the two last met. Work that both did cancels, however large it is. A wait for a
//! lock is explained by what the holders did meanwhile. Either explanation then stands in for the
//! wait in the waiter's own path, so that a chain of waits ends at code.

mod classes;
mod meetings;
mod recent;

use pdbg_core::Nanos;
use pdbg_core::record::{Instance, NodeId, Outcome, ThreadId};

pub(super) use self::classes::{Class, ClassKey, Classes, Parties};
pub(super) use self::meetings::Meetings;
use self::meetings::Partner;
use self::recent::Recent;
use super::catalog::Catalog;
use super::history::{Span, length, overlap};
use super::terms::{Source, Split, Terms};
use super::threads::Threads;
use crate::ObjectKind;

/// A hold or a wait for a signal that is shorter than this is like those that were not traced.
const BRIEF: Nanos = Nanos::micros(50);

/// A wait that has just ended.
pub(super) struct Ended {
    pub(super) thread: ThreadId,
    pub(super) node: NodeId,
    pub(super) instance: Instance,
    pub(super) relock: Option<Instance>,
    pub(super) since: Nanos,
    pub(super) until: Nanos,
    pub(super) outcome: Outcome,
}

#[derive(Clone)]
struct Signal {
    thread: ThreadId,
    at: Nanos,
    /// It can still end a wait.
    open: bool,
    all: bool,
}

#[derive(Clone)]
struct Hold {
    thread: ThreadId,
    node: NodeId,
    span: Span,
}

/// What one wait comes to.
#[derive(Default)]
struct Explanation {
    /// Stands in for the wait in the waiter's path: consecutive spans, with signed terms.
    path: Vec<(Span, Terms)>,
    /// Positive terms that add up to the wait.
    charges: Terms,
    culprits: Vec<(ThreadId, f64)>,
    idle: bool,
}

impl Explanation {
    fn add(&mut self, span: Span, terms: Terms) {
        self.charges.add_as(&terms.clone().positive(), length(&span));
        self.path.push((span, terms));
    }

    fn add_only(&mut self, span: Span, source: Source) {
        let terms = Terms::of(source, Split::running(length(&span)));
        self.add(span, terms);
    }
}

#[derive(Clone, Default)]
pub(super) struct Waits {
    signals: Recent<Signal>,
    holds: Recent<Hold>,
    pub(super) classes: Classes,
}

impl Waits {
    pub(super) fn signal(&mut self, thread: ThreadId, at: Nanos, instance: Instance, all: bool) {
        self.signals.push(instance, Signal { thread, at, open: true, all });
    }

    pub(super) fn release(
        &mut self,
        thread: ThreadId,
        span: Span,
        node: NodeId,
        instance: Instance,
        threads: &Threads,
    ) {
        let mut contents = Terms::default();
        threads.add_path(&mut contents, thread, &span, 1.0);
        self.classes.note_hold(node, &contents.positive(), span.end - span.start < BRIEF);
        self.holds.push(instance, Hold { thread, node, span });
    }

    pub(super) fn explain(&mut self, wait: &Ended, threads: &mut Threads, catalog: &Catalog) {
        let Some(object) = catalog.object_at(wait.node) else { return };
        let kind = catalog.object(object).kind;
        let (span, waiter) = (wait.since..wait.until, catalog.source(wait.node));
        let mut explanation = Explanation::default();
        if wait.outcome == Outcome::Unfinished {
            explanation.add_only(span, Source::Unexplained);
            explanation.idle = !kind.is_lock() && kind != ObjectKind::Barrier;
        } else if kind.is_lock() {
            self.by_holds(span, wait.instance, Source::Untraced(object), threads, &mut explanation);
            let charged = explanation.charges.sum();
            explanation.idle = charged.idle > charged.total() / 2.0;
        } else if let Some(signal) = self.take_signal(wait, kind) {
            self.by_signal(wait, &signal, kind, threads, &mut explanation);
            if signal.at - wait.since < BRIEF {
                self.classes.note_brief_wait(object, &explanation.charges);
            }
        } else if wait.outcome == Outcome::TimedOut {
            // Nobody ended it, so to others it is a sleep of the waiter's.
            explanation.charges = Terms::of(Source::Unexplained, Split::running(length(&span)));
            let asleep = Split { blocked: length(&span), ..Split::default() };
            explanation.path.push((span, Terms::of(waiter, asleep)));
            explanation.idle = true;
        } else if kind == ObjectKind::Join
            || (wait.outcome == Outcome::Unsignalled && kind != ObjectKind::Condvar)
        {
            // What it waited for was already under way when it began.
            explanation.add_only(span, Source::WakeUp);
        } else {
            explanation.add_only(span, Source::Unexplained);
        }

        let Explanation { path, charges, culprits, idle } = explanation;
        self.classes.note_wait(ClassKey { object, waiter, idle }, wait, &charges, &culprits);
        if let Some(thread) = threads.live_mut(wait.thread) {
            for (span, terms) in path {
                thread.path.history.push(
                    span,
                    if idle { terms.into_idle() } else { terms },
                    Vec::new(),
                );
            }
        }
    }

    /// The signal that ended a wait: the first during it that no other waiter has used up.
    fn take_signal(&mut self, wait: &Ended, kind: ObjectKind) -> Option<Signal> {
        let signals =
            self.signals.get_mut(wait.instance).filter(|_| wait.outcome == Outcome::Woken)?;
        let first = signals.partition_point(|signal| signal.at < wait.since);
        let end = signals.partition_point(|signal| signal.at <= wait.until);
        // The last arriver may have come between this thread's arrival and its reading of the clock.
        let earliest = if kind == ObjectKind::Barrier { first.saturating_sub(1) } else { first };
        // A scope is waited for until the last of its threads is done.
        let index = (first..end).find(|&index| signals[index].open && kind != ObjectKind::Join);
        let index = index.or((earliest..end).next_back())?;
        signals[index].open = signals[index].all;
        Some(signals[index].clone())
    }

    fn by_signal(
        &mut self,
        wait: &Ended,
        signal: &Signal,
        kind: ObjectKind,
        threads: &mut Threads,
        explanation: &mut Explanation,
    ) {
        let signalled = signal.at.max(wait.since);
        let at_barrier = kind == ObjectKind::Barrier;
        let met = match (threads.path(wait.thread), threads.path(signal.thread)) {
            (Some(waiter), Some(culprit)) => {
                let met = waiter.meetings.last_with(signal.thread, &culprit.meetings, at_barrier);
                met.unwrap_or(waiter.started.min(culprit.started)).min(wait.since)
            }
            _ => wait.since,
        };
        let mut difference = Terms::default();
        if signalled > wait.since {
            threads.add_path(&mut difference, signal.thread, &(met..signalled), 1.0);
            threads.add_path(&mut difference, wait.thread, &(met..wait.since), -1.0);
        }
        explanation.add(wait.since..signalled, difference);
        explanation.culprits.push((signal.thread, length(&(wait.since..signalled))));
        let charged = explanation.charges.sum();
        explanation.idle =
            !at_barrier && charged.blocked + charged.idle > length(&(wait.since..wait.until)) / 2.0;

        match wait.relock {
            Some(lock) => {
                self.by_holds(signalled..wait.until, lock, Source::WakeUp, threads, explanation)
            }
            None => explanation.add_only(signalled..wait.until, Source::WakeUp),
        }
        for (thread, other) in [(wait.thread, signal.thread), (signal.thread, wait.thread)] {
            if let Some(thread) = threads.live_mut(thread) {
                let partner = if at_barrier {
                    Partner::Barrier(wait.instance)
                } else {
                    Partner::Thread(other)
                };
                thread.path.meetings.note(partner, signal.at);
            }
        }
    }

    /// Charges `span` to the holds of `lock`, and to `otherwise` where there was none. Of readers
    /// that held it together, the last to leave is the one that kept the waiter out.
    fn by_holds(
        &mut self,
        span: Span,
        lock: Instance,
        otherwise: Source,
        threads: &Threads,
        explanation: &mut Explanation,
    ) {
        let mut terms = Terms::default();
        let mut rest = span.clone();
        let mut held = 0.0;
        let holds = self.holds.get_mut(lock).into_iter().flat_map(|holds| holds.iter().rev());
        for hold in holds
            .filter(|hold| hold.span.end <= span.end)
            .take_while(|hold| hold.span.end > span.start)
        {
            if otherwise != Source::WakeUp {
                self.classes
                    .note_explained_blocking(hold.node, length(&overlap(&hold.span, &span)));
            }
            let part = overlap(&hold.span, &rest);
            if !part.is_empty() {
                threads.add_path(&mut terms, hold.thread, &part, 1.0);
                explanation.culprits.push((hold.thread, length(&part)));
                held += length(&part);
                rest.end = part.start;
            }
        }
        terms.add(otherwise, Split::running(length(&span) - held));
        explanation.add(span, terms);
    }
}
