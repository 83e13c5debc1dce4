//! The report's timeline, with names and with times since the run's start.

use std::cmp::Reverse;

use pdbg_core::Nanos;
use pdbg_report::{
    Culprit, Leg, Period, Relay, Slice, State, Step, Suspension, Timeline, Track, Wait, no_probe,
};

use crate::catalog::{Catalog, NodeTarget};
use crate::collections::CollectVec;
use crate::collections::map::Map;
use crate::collections::order::Order;
use crate::collections::span::{Span, overlap};
use crate::fold::tasks::suspensions::TaskSuspension;
use crate::fold::timeline::activity::ThreadActivity;
use crate::fold::timeline::state_times::StateTimes;
use crate::fold::timeline::{
    SpanKind, ThreadLifetime, TimelineRecorder, TimelineSpan, TraceDetail,
};
use crate::fold::waits::comparison::{ChainLink, PathComparison};
use crate::model::ids::{ActorId, CodeLocation};
use crate::profile::names::Names;
use crate::profile::names::probes::ProbeNames;
use crate::thresholds::*;

pub fn name_timeline(recorder: &mut TimelineRecorder, run: &Span, names: &Names<'_>) -> Timeline {
    let mut timeline =
        name_detail(recorder.take_longest(), run.start, &names.catalog, &names.probes);
    for (span, times) in recorder.periods.iter() {
        let span = overlap(&span, run);
        if !span.is_empty() {
            timeline.periods.push(period(&span, run.start, times));
        }
    }
    for (span, actors) in recorder.critical.legs(run.end).cells() {
        let (start_ns, end_ns) = ((span.start - run.start).0, (span.end - run.start).0);
        for (actor, time) in actors.iter() {
            let leg = Leg {
                thread: actor.thread().0,
                start_ns,
                end_ns,
                ns: time.0.min(end_ns - start_ns),
            };
            if leg.ns > 0 {
                timeline.critical.push(leg);
            }
        }
    }
    timeline
}

fn period(span: &Span, origin: Nanos, times: StateTimes) -> Period {
    let [running_ns, sync_ns, blocked_ns, preempted_ns, resting_ns] =
        times.map(|time| Nanos::from_f64(time).0);
    let (start_ns, end_ns) = ((span.start - origin).0, (span.end - origin).0);
    Period { start_ns, end_ns, running_ns, sync_ns, resting_ns, blocked_ns, preempted_ns }
}

pub fn name_detail(
    detail: TraceDetail,
    origin: Nanos,
    catalog: &Catalog,
    probes: &ProbeNames,
) -> Timeline {
    let since = |at: Nanos| (at - origin).0;
    let state = |(span, activity): &(Span, ThreadActivity)| {
        let Period { start_ns, end_ns, running_ns, sync_ns, resting_ns, blocked_ns, preempted_ns } =
            period(span, origin, activity.parts);
        let probe =
            activity.probe().map(|site| probes.name(CodeLocation::Probe(site).into()).to_owned());
        State { start_ns, end_ns, running_ns, sync_ns, resting_ns, blocked_ns, preempted_ns, probe }
    };
    let mut timeline = Timeline::default();
    for ThreadLifetime { thread, name, span, states } in detail.lifetimes {
        let (start_ns, end_ns, states) =
            (since(span.start), since(span.end), states.cells().iter().map(state));
        timeline.tracks.push(Track {
            thread: thread.0,
            name,
            start_ns,
            end_ns,
            states: states.collect_vec(),
        });
    }
    for TimelineSpan { thread, span, what } in detail.spans {
        let (thread, start_ns, end_ns) = (thread.0, since(span.start), since(span.end));
        let slice = |name: &str| Slice { thread, name: name.to_owned(), start_ns, end_ns };
        match what {
            SpanKind::Call(node) if matches!(catalog.node(node).target, NodeTarget::Probe(_)) => {
                timeline.calls.push(slice(probes.name(catalog.location(node).into())));
            }
            SpanKind::Call(_) => {}
            SpanKind::Hold(node) => {
                if let Some(lock) = catalog.object_at(node) {
                    timeline.holds.push(slice(&catalog.object(lock).name));
                }
            }
            SpanKind::Wait(wait) => {
                let (object, paths) = (catalog.object(wait.object), wait.paths.as_deref());
                let culprit = |(actor, until): (ActorId, _)| Culprit {
                    thread: actor.thread().0,
                    until_ns: since(until).min(end_ns),
                };
                timeline.waits.push(Wait {
                    thread,
                    object: object.name.clone(),
                    kind: object.kind,
                    start_ns,
                    end_ns,
                    idle: wait.idle,
                    joining: wait.is_join,
                    cause: probes.name(wait.cause).to_owned(),
                    culprit: wait.culprit.map(culprit),
                    waiter: probes.name(wait.waiter.into()).to_owned(),
                    since_ns: paths.map_or(start_ns, |paths| since(paths.since).min(start_ns)),
                    paths: paths.map(|paths| steps(paths, probes)).unwrap_or_default(),
                    chain: paths.map(|paths| relays(paths, &span, catalog)).unwrap_or_default(),
                });
            }
        }
    }
    timeline
}

pub fn name_suspensions(
    all: Vec<TaskSuspension>,
    origin: Nanos,
    catalog: &Catalog,
    probes: &ProbeNames,
) -> Vec<Suspension> {
    let name = |TaskSuspension { task, kind, span, cause }| {
        let location = cause.source.location(|node| catalog.location(node));
        Suspension {
            task: task.0.get().into(),
            name: probes.name(kind.into()).to_owned(),
            start_ns: (span.start - origin).0,
            end_ns: (span.end - origin).0,
            cause: location.map_or(cause.source.no_probe(), |it| probes.name(it.into())).to_owned(),
            how: cause.delay(),
        }
    };
    all.into_iter().map(name).collect_vec()
}

/// The chain of the wait in `span`, less a pool's internal waits, which mean nothing to its user.
fn relays(paths: &PathComparison, span: &Span, catalog: &Catalog) -> Vec<Relay> {
    let shown = paths.chain.iter().filter(|link| catalog.runtime_state_of(link.object).is_none());
    let relay = |link: &ChainLink| Relay {
        object: catalog.object(link.object).name.clone(),
        kind: catalog.object(link.object).kind,
        ns: Nanos::from_f64(link.passed_on).min(span.end - span.start).0,
        thread: link.culprit.map(|actor| actor.thread().0),
    };
    shown.map(relay).collect_vec()
}

/// The two paths that explain a wait, side by side.
fn steps(paths: &PathComparison, probes: &ProbeNames) -> Vec<Step> {
    let mut by_name = Map::<&str, [f64; 2]>::default();
    for (side, terms) in [&paths.waiter, &paths.difference].into_iter().enumerate() {
        for (target, split) in terms.iter() {
            by_name.get_or_default(probes.name(target))[side] += split.total();
        }
    }
    let mut other = by_name.remove(&no_probe::OTHER).unwrap_or_default();
    let mut rows = by_name.into_vec();
    let size = |[waiter, difference]: [f64; 2]| waiter + difference.abs();
    rows.order_by(|a, b| size(b.1).total_cmp(&size(a.1)).then(a.0.cmp(b.0)));
    for (_, [waiter, difference]) in rows.iter().skip(MAX_LISTED_DETAILS) {
        other = [other[0] + waiter, other[1] + difference];
    }
    rows.truncate(MAX_LISTED_DETAILS);
    rows.push((no_probe::OTHER, other));
    let mut steps = Vec::new();
    for (probe, sides) in rows {
        let [waiter_ns, difference_ns] = sides.map(|side| side.round() as i64);
        if (waiter_ns, difference_ns) != (0, 0) {
            steps.push(Step {
                probe: probe.to_owned(),
                culprit_ns: waiter_ns + difference_ns,
                waiter_ns,
                difference_ns,
            });
        }
    }
    steps.order_by_key(|step| Reverse(step.difference_ns));
    steps
}
