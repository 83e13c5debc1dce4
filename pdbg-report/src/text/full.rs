//! The rest of the report: from the program down to each function, loop and object.

use super::layout::{FAINT, PLAIN, Page};
use super::tables::{self, row, shares, with_shares};
use super::transactions;
use crate::figures::{count, share, time};
use crate::{Call, Cause, Link, ObjectKind, Probe, Report, Term, Thread, Time};

const CONFLICTS: usize = 40;

pub(super) fn write(report: &Report, page: &mut Page) {
    threads(&report.threads, page);
    call_tree(&report.call_tree, page);
    tables::probes(report.probes.iter(), page);
    workers(&report.probes, page);
    lengths(&report.probes, page);
    tables::objects(report.objects.iter(), page);
    super::memory::write(report, page);
    transactions::write(report, CONFLICTS, true, page);
    waits(report, page);
    critical_path(report, page);
    page.blank();
    page.paragraph(
        FAINT,
        "",
        "~ rests on a sample. ? has not enough samples to tell memory from compute.",
    );
}

/// An object with its kind, unless its name begins by saying what it is.
fn object(kind: ObjectKind, name: &str) -> String {
    let says_kind = kind == ObjectKind::Hidden || (kind == ObjectKind::Join && name.contains(' '));
    if says_kind { name.to_owned() } else { format!("{} {name}", kind.name()) }
}

fn threads(threads: &[Thread], page: &mut Page) {
    let row = |thread: &Thread| {
        let name = if thread.count > 1 {
            format!("{} ({} threads)", thread.name, thread.count)
        } else {
            thread.name.clone()
        };
        row(
            0,
            name,
            [time(thread.time.total_ns())].into_iter().chain(shares(&thread.time, thread.samples)),
        )
    };
    page.table(&with_shares(&["Thread", "time"]), threads.iter().map(row));
}

fn call_tree(calls: &[Call], page: &mut Page) {
    let mut rows = Vec::new();
    let mut callers: Vec<&str> = Vec::new();
    for call in calls {
        callers.truncate(call.depth as usize);
        // A loop's name repeats that of its function, which is the line above.
        let function = callers.last().and_then(|caller| caller.split('/').next());
        let inner = function
            .and_then(|function| call.probe.strip_prefix(function))
            .filter(|rest| rest.starts_with('/'));
        let (name, calls) = match call.depth {
            0 => ("(program)", String::new()),
            _ => (inner.unwrap_or(&call.probe), count(call.calls)),
        };
        callers.push(&call.probe);
        let indent = call.depth as usize;
        let figures = [calls, time(call.total.total_ns())];
        rows.push(row(indent, name, figures.into_iter().chain(shares(&call.total, call.samples))));
        for used in &call.objects {
            let name = format!("[{}]", object(used.kind, &used.object));
            rows.push(row(indent + 1, name, [count(used.operations), time(used.wait_ns)]));
        }
    }
    page.table(&with_shares(&["Call tree, with [waits]", "calls", "total"]), rows);
}

fn workers(probes: &[Probe], page: &mut Page) {
    let mut rows = Vec::new();
    for probe in probes.iter().filter(|probe| !probe.workers.is_empty()) {
        let figures =
            |of: &Time, samples| [time(of.total_ns())].into_iter().chain(shares(of, samples));
        rows.push(row(0, &probe.name, figures(&probe.total, probe.samples)));
        let workers = probe.workers.iter();
        rows.extend(workers.map(|one| row(2, &one.thread, figures(&one.time, one.samples))));
    }
    page.table(&with_shares(&["Launched work, by thread", "time"]), rows);
}

fn lengths(probes: &[Probe], page: &mut Page) {
    let any_suspended = probes.iter().any(|probe| probe.suspended_ns > 0);
    let row = |probe: &Probe| {
        let spread = probe.percentiles.map(|of| {
            [of.p50_ns, of.p99_ns, of.max_ns]
                .map(|length| format!("{}{}", if of.sampled { "~" } else { "" }, time(length)))
        });
        let figures =
            [probe.iterations.map(count).unwrap_or_default(), time(probe.total.total_ns())];
        let suspended = (probe.suspended_ns > 0).then(|| time(probe.suspended_ns));
        row(0, &probe.name, figures.into_iter().chain(spread.unwrap_or_default()).chain(suspended))
    };
    let headings =
        ["Length of a call", "iterations", "total", "median", "p99", "longest", "suspended"];
    page.table(&headings[..headings.len() - usize::from(!any_suspended)], probes.iter().map(row));
}

fn waits(report: &Report, page: &mut Page) {
    let mut rows = Vec::new();
    for class in &report.waits {
        let idle = if class.idle { ", idle" } else { "" };
        rows.push(row(
            0,
            format!("{} at {}{idle}", class.waiter, object(class.kind, &class.object)),
            [time(class.wait_ns)],
        ));
        let estimate = if class.sampled_ns > class.wait_ns / 10 { "~" } else { "" };
        let cause = |cause: &Cause| {
            let state = [
                (cause.blocked_ns, ", mostly blocked"),
                (cause.preempted_ns, ", mostly preempted"),
            ];
            let state = state
                .into_iter()
                .find(|&(part, _)| part > cause.ns / 2)
                .map_or("", |(_, words)| words);
            row(
                2,
                format!("{}{state}", cause.probe),
                [format!("{estimate}{}", time(cause.ns)), share(cause.ns, class.wait_ns)],
            )
        };
        rows.extend(class.causes.iter().map(cause));
        let sampled =
            class.causes.iter().filter_map(|cause| Some((&cause.probe, cause.function.as_ref()?)));
        rows.extend(
            sampled.map(|(probe, function)| {
                row(2, format!("{probe} is mostly {}", function.name), [])
            }),
        );
        let own_work = class
            .explanation
            .iter()
            .filter(|term| term.ns < 0 && term.ns.unsigned_abs() > class.wait_ns / 20);
        rows.extend(own_work.map(|term| {
            row(2, format!("less the waiter's {}", term.probe), [time(term.ns.unsigned_abs())])
        }));
        let link = |link: &Link| {
            row(2, format!("through {}", object(link.kind, &link.object)), [time(link.ns)])
        };
        rows.extend(class.chain.iter().map(link));
    }
    page.table(&["Waits, and their causes", "time", "share"], rows);
}

fn critical_path(report: &Report, page: &mut Page) {
    let row = |term: &Term| {
        let length = term.ns.unsigned_abs();
        row(0, &term.probe, [time(length), share(length, report.wall_ns)])
    };
    page.table(&["Critical path", "time", "share"], report.critical_path.iter().map(row));
    if let Some(efficiency) = report.efficiency {
        let [parallel, balance, serialisation] =
            [efficiency.parallel, efficiency.load_balance, efficiency.serialisation]
                .map(|share| 100.0 * share);
        page.blank();
        let text = format!(
            "{parallel:.0}%, with load balance {balance:.0}% and serialisation {serialisation:.0}%."
        );
        page.paragraph(PLAIN, "Parallel efficiency: ", &text);
    }
}
