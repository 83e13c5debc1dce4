//! The report's rows of requests, and of the waits of tasks.

use pdbg_core::Nanos;
use pdbg_report::{Function, LatencyTerm, Request, RequestStep, SlowRequest, TaskWait, Term};

use crate::catalog::NodeTarget;
use crate::catalog::awaits::Primitive;
use crate::collections::CollectVec;
use crate::collections::order::costliest;
use crate::fold::durations::DurationHistograms;
use crate::fold::tasks::history::TaskHistory;
use crate::model::task_cause::{CauseTimes, Source};
use crate::profile::Profile;
use crate::profile::tasks::WaitSum;
use crate::profile::tasks::names::NamedCause;
use crate::profile::tasks::requests::RequestProfile;
use crate::thresholds::*;

pub fn request_rows(profile: &Profile<'_>, whole_calls: &DurationHistograms) -> Vec<Request> {
    let histogram = |name: &str| {
        let sites = profile.names.probes.named(name)?.sites.iter();
        Some(
            whole_calls.of(&sites.map(|&site| NodeTarget::Probe(site)).collect_vec())?.in_buckets(),
        )
    };
    let row = |request: &RequestProfile| Request {
        name: request.name.clone(),
        count: request.count,
        percentiles: request.percentiles,
        histogram: histogram(&request.name),
        traced: request.traced,
        typical: terms(profile, &request.typical),
        tail: terms(profile, &request.tail()),
        slowest: request.slowest.iter().map(|slow| slow_request(profile, slow)).collect_vec(),
    };
    profile.tasks.requests.iter().map(row).collect_vec()
}

fn terms(profile: &Profile<'_>, causes: &CauseTimes) -> Vec<LatencyTerm> {
    let term = |NamedCause { name, time, largest }| {
        let Function { file, line, .. } = profile.source_line(largest.source);
        LatencyTerm { probe: name, ns: Nanos::from_f64(time).0, how: largest.delay(), file, line }
    };
    profile.named_causes(causes).into_iter().take(MAX_LISTED_DETAILS).map(term).collect_vec()
}

fn slow_request(
    profile: &Profile<'_>,
    (history, label): &(TaskHistory, Option<String>),
) -> SlowRequest {
    let mut steps = Vec::<RequestStep>::new();
    for (span, cause) in history.all() {
        let (probe, at, ns) = (
            profile.source_name(cause.source),
            profile.route_name(cause.route),
            (span.end - span.start).0,
        );
        match steps.last_mut() {
            Some(last) if (&last.probe, last.how, &last.at) == (&probe, cause.delay(), &at) => {
                last.ns += ns
            }
            _ => steps.push(RequestStep { probe, how: cause.delay(), at, ns }),
        }
    }
    let (start_ns, ns) = ((history.start - profile.run.start).0, (history.end() - history.start).0);
    SlowRequest { label: label.clone(), start_ns, ns, steps }
}

pub fn task_wait_rows(profile: &Profile<'_>) -> Vec<TaskWait> {
    let sums = &profile.tasks.sums;
    let row = |object: &str, code: Function, waits: &WaitSum| {
        let term = |cause: NamedCause| Term { probe: cause.name, ns: cause.time as i64 };
        let causes = profile.named_causes(&waits.causes).into_iter().take(MAX_LISTED_DETAILS);
        TaskWait {
            object: object.to_owned(),
            waiter: code.name,
            file: code.file,
            line: code.line,
            waits: waits.count,
            wait_ns: Nanos::from_f64(waits.causes.total()).0,
            causes: causes.map(term).collect_vec(),
        }
    };
    // One `await` has a node for each chain of probes that reaches it.
    let mut places = Vec::<(&str, Function, WaitSum)>::new();
    for (node, waits) in
        costliest(sums.waits.iter().collect_vec(), MAX_LISTED_ROWS, |it| it.1.causes.total())
    {
        let (object, code) = (
            profile.primitive(*node).map_or("await", Primitive::name),
            profile.source_line(Source::Awaited(*node)),
        );
        match places.iter_mut().find(|place| (place.0, &place.1) == (object, &code)) {
            Some((.., sum)) => {
                sum.count += waits.count;
                sum.causes.add_scaled(&waits.causes, 1.0);
            }
            None => places.push((object, code, waits.clone())),
        }
    }
    if sums.ready.count > 0 {
        let nowhere = Function { name: String::new(), file: String::new(), line: 0 };
        places.push(("worker", nowhere, sums.ready.clone()));
    }
    let rows = places.into_iter().map(|(object, code, waits)| row(object, code, &waits));
    costliest(rows.collect_vec(), usize::MAX, |row| row.wait_ns as f64)
}
