//! Requests, with what their tails are made of, and the waits of tasks.

use super::document::Document;
use super::document::Emphasis::Plain;
use crate::figures::{count, share, time};
use crate::rows::first;
use crate::{LatencyTerm, Report, Request, SlowRequest, TaskWait, paths};

/// The kinds of request that the first screen has room for.
const MAX_LEADING_REQUESTS: usize = 3;
/// A part is shown if it has more than its whole divided by this.
const LEAST_DIVISOR: u64 = 50;

fn sum(terms: &[LatencyTerm]) -> u64 {
    terms.iter().fold(0, |sum, term| sum.saturating_add(term.ns))
}

/// `waiting for app::refresh (src/main.rs:7)`
pub fn described(term: &LatencyTerm) -> String {
    let mut text = paths::without_trait(&term.probe);
    if !text.starts_with('(') {
        text = format!("{} {text}", term.how.phrase());
    }
    if !term.file.is_empty() {
        append!(text, " ({})", paths::place(&term.file, term.line));
    }
    text
}

/// A paragraph for each of the first kinds.
pub(super) fn lead(report: &Report, out: &mut Document) {
    for request in first(&report.requests, MAX_LEADING_REQUESTS) {
        out.paragraph(Plain, "      requests: ", summary(request));
    }
}

/// Their count and percentiles, and the largest part of any long tail.
pub fn summary(request: &Request) -> String {
    let mut text = format!("{} of {}", count(request.count), paths::without_trait(&request.name));
    if let Some(of) = request.percentiles {
        append!(text, ", p50 {}, p99 {}", time(of.p50_ns), time(of.p99_ns));
    }
    if let Some(top) = request.tail.first().filter(|_| sum(&request.tail) > sum(&request.typical)) {
        append!(text, ". The tail is {} {}", share(top.ns, sum(&request.tail)), described(top));
    }
    text + "."
}

pub(super) fn write(report: &Report, out: &mut Document) {
    out.table("Request", &["count", "median", "p90", "p99", "longest", "traced"]);
    for request in &report.requests {
        out.row(0, &request.name).count(request.count);
        match request.percentiles {
            Some(of) => {
                for nanos in [of.p50_ns, of.p90_ns, of.p99_ns, of.max_ns] {
                    out.estimated_time(nanos, of.sampled);
                }
            }
            None => _ = out.cells(&[""; 4]),
        }
        out.count(request.traced);
    }
    out.table("What a request's time went on", &["time", "share"]);
    for request in &report.requests {
        explanation(request, out);
    }
    task_waits(&report.task_waits, true, out);
}

fn explanation(request: &Request, out: &mut Document) {
    for (title, terms) in
        [("typically", &request.typical), ("more in the slowest 1%", &request.tail)]
    {
        let whole = sum(terms);
        out.row(0, format_args!("{}, {title}", request.name)).time(whole);
        for term in terms.iter().filter(|term| term.ns > whole / LEAST_DIVISOR) {
            out.row(2, described(term)).time(term.ns).share(term.ns, whole);
        }
    }
    for SlowRequest { label, start_ns, ns, steps } in first(&request.slowest, 1) {
        let label = label.as_ref().unwrap_or(&request.name);
        out.row(0, format_args!("{label}, the slowest, from {}", time(*start_ns))).time(*ns);
        for step in steps.iter().filter(|step| step.ns > ns / LEAST_DIVISOR) {
            let at = step.at.as_ref().map(|at| format!(", at the {at}")).unwrap_or_default();
            out.row(2, format_args!("{} {}{at}", step.how.phrase(), step.probe))
                .time(step.ns)
                .share(step.ns, *ns);
        }
    }
}

pub(super) fn task_waits(waits: &[TaskWait], with_causes: bool, out: &mut Document) {
    out.table("Tasks waited at", &["waits", "waited"]);
    for wait in waits {
        match (wait.file.is_empty(), wait.waiter.is_empty()) {
            (true, true) => out.row(0, &wait.object),
            (true, false) => out.row(0, format_args!("{} in {}", wait.object, wait.waiter)),
            _ => out
                .row(0, format_args!("{} at {}", wait.object, paths::place(&wait.file, wait.line))),
        };
        out.count(wait.waits).time(wait.wait_ns);
        let is_shown = |ns: u64| with_causes && ns > wait.wait_ns / LEAST_DIVISOR;
        for cause in wait.causes.iter().filter(|cause| is_shown(cause.ns.unsigned_abs())) {
            out.row(2, &cause.probe).cells(&[""]).time(cause.ns.unsigned_abs());
        }
    }
}
