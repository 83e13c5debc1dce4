//! The rest of the report: from the program down to each function, loop and object.

use std::fmt::{self, Display};

use super::document::Document;
use super::document::Emphasis::{Faint, Plain};
use super::tables::{self, SHARE_HEADINGS};
use super::{account, functions, memory, requests, transactions, waiting};
use crate::{Call, ObjectKind, Probe, Report, Thread, WaitClass};

const MAX_CONFLICT_ROWS: usize = 40;

pub(super) fn write(report: &Report, out: &mut Document) {
    requests::write(report, out);
    account::write(report, out);
    threads(&report.threads, out);
    call_tree(&report.call_tree, out);
    tables::probes(&report.probes, out);
    functions::write(report, out);
    workers(&report.probes, out);
    call_lengths(&report.probes, out);
    tables::objects(&report.objects, out);
    memory::write(report, out);
    transactions::write(report, MAX_CONFLICT_ROWS, true, out);
    out.table("Waits, and their causes", &["time", "share"]);
    for class in &report.waits {
        wait_class(class, out);
    }
    critical_path(report, out);
    waiting::write(report, out);
    out.blank();
    let legend = "~ rests on a sample. ? has not enough samples to tell memory from compute.";
    out.paragraph(Faint, "", legend);
}

/// An object with its kind, unless its name begins by saying what it is.
fn object(kind: ObjectKind, name: &str) -> impl Display {
    let says_kind = kind == ObjectKind::Hidden || (kind == ObjectKind::Join && name.contains(' '));
    fmt::from_fn(
        move |f| if says_kind { f.write_str(name) } else { write!(f, "{} {name}", kind.name()) },
    )
}

fn threads(threads: &[Thread], out: &mut Document) {
    out.table("Thread", &["time"]).cells(SHARE_HEADINGS);
    for thread in threads {
        match thread.count {
            ..=1 => out.row(0, &thread.name),
            count => out.row(0, format_args!("{} ({count} threads)", thread.name)),
        };
        out.split_time(&thread.time, thread.samples);
    }
}

fn call_tree(calls: &[Call], out: &mut Document) {
    out.table("Call tree, with [waits]", &["calls", "total"]).cells(SHARE_HEADINGS);
    // The function of each caller, which is its probe's name up to any `/`.
    let mut functions: Vec<&str> = Vec::new();
    for call in calls {
        let depth = call.depth as usize;
        functions.truncate(depth);
        let (function, _) = call.probe.split_once('/').unwrap_or((&call.probe, ""));
        // A loop's name repeats that of its function, which is on a line above.
        let is_within = function.len() < call.probe.len() && functions.last() == Some(&function);
        functions.push(function);
        match depth {
            0 => out.row(0, "(program)").cells(&[""]),
            _ if is_within => out.row(depth, &call.probe[function.len()..]).count(call.calls),
            _ => out.row(depth, &call.probe).count(call.calls),
        };
        out.split_time(&call.total, call.samples);
        for used in &call.objects {
            out.row(depth + 1, format_args!("[{}]", object(used.kind, &used.object)));
            out.count(used.operations).time(used.wait_ns);
        }
    }
}

fn workers(probes: &[Probe], out: &mut Document) {
    out.table("Launched work, by thread", &["time"]).cells(SHARE_HEADINGS);
    for probe in probes {
        if !probe.workers.is_empty() {
            out.row(0, &probe.name).split_time(&probe.total, probe.samples);
        }
        for worker in &probe.workers {
            out.row(2, &worker.thread).split_time(&worker.time, worker.samples);
        }
    }
}

fn call_lengths(probes: &[Probe], out: &mut Document) {
    out.table("Length of a call", &["iterations", "total", "median", "p99", "longest"]);
    if probes.iter().any(|probe| probe.suspended_ns > 0) {
        out.cells(&["suspended", "p99 poll"]);
    }
    for probe in probes {
        out.row(0, &probe.name);
        match probe.iterations {
            Some(iterations) => out.count(iterations),
            None => out.cells(&[""]),
        };
        out.time(probe.total.total_ns());
        match &probe.percentiles {
            Some(of) => {
                out.estimated_time(of.p50_ns, of.sampled).estimated_time(of.p99_ns, of.sampled);
                out.estimated_time(of.max_ns, of.sampled)
            }
            None => out.cells(&[""; 3]),
        };
        if probe.suspended_ns > 0 {
            out.time(probe.suspended_ns);
            probe.polls.iter().for_each(|of| _ = out.estimated_time(of.p99_ns, of.sampled));
        }
    }
}

fn wait_class(class: &WaitClass, out: &mut Document) {
    let (waiter, idle) = (&class.waiter, if class.idle { ", idle" } else { "" });
    out.row(0, format_args!("{waiter} at {}{idle}", object(class.kind, &class.object)));
    out.time(class.wait_ns);
    for cause in &class.causes {
        let state = if cause.blocked_ns > cause.ns / 2 {
            ", mostly blocked"
        } else if cause.preempted_ns > cause.ns / 2 {
            ", mostly preempted"
        } else {
            ""
        };
        out.row(2, format_args!("{}{state}", cause.probe));
        out.estimated_time(cause.ns, class.sampled_ns > class.wait_ns / 10);
        out.share(cause.ns, class.wait_ns);
    }
    for cause in &class.causes {
        if let Some(function) = &cause.function {
            out.row(2, format_args!("{} is mostly {}", cause.probe, function.name));
        }
    }
    if let Some(waker) = class.waker.first() {
        out.row(2, format_args!("ended by {}", waker.name));
    }
    for term in &class.explanation {
        if term.ns < 0 && term.ns.unsigned_abs() > class.wait_ns / 20 {
            out.row(2, format_args!("less the waiter's {}", term.probe))
                .time(term.ns.unsigned_abs());
        }
    }
    for link in &class.chain {
        out.row(2, format_args!("through {}", object(link.kind, &link.object))).time(link.ns);
    }
}

fn critical_path(report: &Report, out: &mut Document) {
    out.table("Critical path", &["time", "share"]);
    for term in &report.critical_path {
        let length = term.ns.unsigned_abs();
        out.row(0, &term.probe).time(length).share(length, report.wall_ns);
    }
    if let Some(efficiency) = report.efficiency {
        let text = format_args!(
            "{:.0}%, with load balance {:.0}% and serialisation {:.0}%.",
            100.0 * efficiency.parallel,
            100.0 * efficiency.load_balance,
            100.0 * efficiency.serialisation
        );
        out.blank();
        out.paragraph(Plain, "Parallel efficiency: ", text);
    }
}
