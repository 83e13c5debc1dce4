//! The tables of functions, of their callers and callees, and of the kernel's time.

use std::fmt::{self, Display};

use super::document::Document;
use super::document::Emphasis::Plain;
use super::tables::SHARE_HEADINGS;
use crate::figures::share;
use crate::rows::{first, sorted_indexes};
use crate::stack_tree::{FrameTimes, callee, for_each_path, own_code};
use crate::{FrameKind, Function, Origin, Report, StackFrame, Time, paths};

/// The frames that are shown below a finding.
const MAX_EVIDENCE_FRAMES: usize = 4;
const MAX_FUNCTION_ROWS: usize = 40;
/// The functions whose callers and callees are shown, and how many of each.
const MAX_CALL_GRAPH_ROWS: usize = 16;
const MAX_NEIGHBOURS: usize = 4;
/// The kernel's work that is named in the summary's first lines.
const MAX_KERNEL_NAMES: usize = 3;
/// The kernel, or a function, is in the summary if it has more than all the time divided by this.
const LEAST_KERNEL_DIVISOR: u64 = 20;
const LEAST_FUNCTION_DIVISOR: u64 = 50;

/// A line of std's would only take room.
fn is_worth_showing(file: &str) -> bool {
    !file.is_empty() && !file.starts_with("/rustc/")
}

/// `app::load (src/main.rs:7)`
fn located(name: &str, file: &str, line: u32) -> impl Display {
    let name = paths::without_trait(name);
    fmt::from_fn(move |f| match is_worth_showing(file) {
        true => write!(f, "{name} ({})", paths::place(file, line)),
        false => f.write_str(&name),
    })
}

fn frame_name(frame: &StackFrame) -> impl Display {
    located(&frame.name, &frame.file, frame.line)
}

/// The number of samples that some running time rests on, by its share of all.
fn samples_in(time: &Time, report: &Report) -> u64 {
    let share = time.running_ns() as f64 / report.time.running_ns().max(1) as f64;
    (share * report.memory.samples as f64) as u64
}

/// The running time in the kernel, or zero if there are too few samples to tell.
fn kernel_ns(report: &Report) -> u64 {
    let all = report.kernel.iter().map(|row| row.running_ns).sum();
    if report.memory.samples < crate::ENOUGH_SAMPLES { 0 } else { all }
}

/// Such as `71% of the running time is in the kernel: openat 40%, read 22%`, if that is much.
pub(super) fn kernel_share(report: &Report) -> Option<String> {
    let (all, running) = (kernel_ns(report), report.time.running_ns());
    if all <= running / LEAST_KERNEL_DIVISOR {
        return None;
    }
    let mut text = format!("{} of the running time is in the kernel", share(all, running));
    for (index, row) in first(&report.kernel, MAX_KERNEL_NAMES).iter().enumerate() {
        if row.running_ns > running / 100 {
            let separator = if index == 0 { ':' } else { ',' };
            append!(text, "{separator} {} {}", row.name, share(row.running_ns, running));
        }
    }
    Some(text)
}

/// The frames below a finding's line: the first few that are not std's, and the last.
pub(super) fn evidence(stack: &[Function], lead: &str, out: &mut Document) {
    let [own, between @ .., last] = stack else { return };
    let (mut text, mut shown) = (located(&own.name, &own.file, own.line).to_string(), 0);
    for Function { name, file, line } in between {
        if !file.starts_with("/rustc/") && shown < MAX_EVIDENCE_FRAMES - 2 {
            append!(text, " > {}", located(name, file, *line));
            shown += 1;
        } else if !text.ends_with('…') {
            text += " > …";
        }
    }
    out.paragraph(
        Plain,
        lead,
        format_args!("{text} > {}", located(&last.name, &last.file, last.line)),
    );
}

/// The user's busiest functions. Returns whether any has too few samples to tell its memory stalls.
pub(super) fn summary(report: &Report, max_rows: usize, out: &mut Document) -> bool {
    out.table("Function, with its library calls", &["time"]).cells(SHARE_HEADINGS);
    let (mut rows, mut has_unknown) = (own_code(&report.stacks), false);
    let all = report.time.running_ns() + report.time.blocked_ns;
    // The table of probes has those already.
    rows.retain(|row| row.frame.probe.is_none() && row.busy_ns() > all / LEAST_FUNCTION_DIVISOR);
    for row in first(&rows, max_rows) {
        let (StackFrame { name, file, line, .. }, samples) =
            (row.frame, samples_in(&row.time, report));
        out.row(0, paths::without_trait(name)).split_time(&row.time, samples);
        has_unknown |= super::tables::known_memory_ns(&row.time, samples).is_none();
        let mut more =
            if is_worth_showing(file) { paths::place(file, *line) } else { String::new() };
        if let Some((callee, nanos)) =
            row.callee.filter(|callee| callee.1 > row.time.total_ns() / 4)
        {
            let separator = if more.is_empty() { "" } else { ", " };
            append!(
                more,
                "{separator}{} in {}",
                share(nanos, row.time.total_ns()),
                paths::without_trait(&callee.name)
            );
        }
        if !more.is_empty() {
            out.row(2, more);
        }
    }
    has_unknown
}

pub(super) fn write(report: &Report, out: &mut Document) {
    out.table("Function", &["total", "kernel", "self"]).cells(SHARE_HEADINGS);
    for row in first(&report.functions, MAX_FUNCTION_ROWS) {
        if row.own.total_ns() > 0 {
            out.row(0, paths::without_trait(&row.name))
                .time(row.total.total_ns())
                .share(row.kernel_ns, row.total.total_ns());
            out.split_time(&row.own, samples_in(&row.own, report));
        }
    }
    call_graph(report, out);
    out.table("In the kernel", &["running", "blocked"]);
    for row in &report.kernel {
        out.row(0, &row.name).time(row.running_ns).time(row.blocked_ns);
    }
}

/// The callers and callees of the longest functions. The system's frames between them are skipped.
fn call_graph(report: &Report, out: &mut Document) {
    let frames = &report.stacks.frames;
    let is_shown =
        |at: usize| frames[at].kind == FrameKind::Function && frames[at].origin != Origin::System;
    let mut sums = vec![<(u64, [FrameTimes; 2])>::default(); frames.len()];
    for_each_path(&report.stacks, &mut |path, own| {
        for (position, &frame) in path.iter().enumerate() {
            // A recursive function counts once, at its outermost call.
            if is_shown(frame) && !path[..position].contains(&frame) {
                let (total, [callers, callees]) = &mut sums[frame];
                let innermost = path.iter().rposition(|&other| other == frame).unwrap_or(position);
                *total += own.total_ns();
                if let Some(&caller) = path[..position].iter().rfind(|&&caller| is_shown(caller)) {
                    callers.add(caller, own.total_ns());
                }
                if let Some(callee) = callee(frames, &path[innermost..]) {
                    callees.add(callee, own.total_ns());
                }
            }
        }
    });
    out.table("Callers and callees", &["time", "share"]);
    let order = sorted_indexes(sums.len(), &|index| u64::MAX - sums[index].0);
    for &index in first(&order, MAX_CALL_GRAPH_ROWS) {
        let (total @ 1.., neighbours) = &sums[index] else { break };
        out.row(0, frame_name(&frames[index])).time(*total);
        for (relation, times) in ["from", "in"].into_iter().zip(neighbours) {
            for (other, nanos) in times.longest(MAX_NEIGHBOURS) {
                out.row(
                    2,
                    format_args!("{relation} {}", paths::without_trait(&frames[other].name)),
                )
                .time(nanos)
                .share(nanos, *total);
            }
        }
    }
}
