//! What the cores did, and what that comes to where there is no finding.

use super::document::Document;
use super::document::Emphasis::Plain;
use crate::figures::{share, time};
use crate::rows::{first, sorted_indexes};
use crate::{Capacity, CapacityCause, CoreUse, Report, Verdict, no_probe, paths, ranking};

/// The uses whose losses the summary lists, and the causes of each.
const MAX_LOSSES: usize = 3;
const MAX_CAUSES: usize = 3;
/// A use or a cause is mentioned if it has more than its whole divided by this.
const LEAST_DIVISOR: u64 = 20;
/// The same for a use in the line that sums the account up, which has room for about six.
const LEAST_USE_DIVISOR: u64 = 66;

/// `working 62%  waiting 30%  unused 8%`
pub(super) fn uses(report: &Report) -> String {
    let mut text = String::new();
    for row in &report.capacity {
        if row.ns > report.cores_ns() / LEAST_USE_DIVISOR || row.usage == CoreUse::Working {
            append!(text, "{} {}  ", row.usage.name(), share(row.ns, report.cores_ns()));
        }
    }
    text.trim_end().to_owned()
}

/// The rows that lost a fair part of all that was lost, the most first.
fn losses(report: &Report) -> Vec<&Capacity> {
    let (rows, mut losses) = (&report.capacity, Vec::new());
    for index in sorted_indexes(rows.len(), &|index| u64::MAX - rows[index].lost_ns) {
        if losses.len() < MAX_LOSSES
            && rows[index].lost_ns > report.lost_capacity_ns() / LEAST_DIVISOR
        {
            losses.push(&rows[index]);
        }
    }
    losses
}

pub(crate) fn meaning(usage: CoreUse) -> &'static str {
    match usage {
        CoreUse::Working => "working",
        CoreUse::Stalled => "stalled on memory",
        CoreUse::Coordinating => "in locks, channels, schedulers or spinning",
        CoreUse::Allocating => "in the allocator",
        CoreUse::Kernel => "in the kernel",
        CoreUse::Waiting => "idle while threads waited for each other",
        CoreUse::Io => "idle while the program waited for I/O or a timer",
        CoreUse::Unused => "idle for want of work",
        CoreUse::Taken => "taken by other processes or a quota",
        CoreUse::Pdbg => "recording",
        CoreUse::Unexplained => "running code that could not be seen",
    }
}

/// What it means that `report` has no finding.
pub fn no_findings(report: &Report) -> String {
    let mut text = match report.verdict {
        _ if report.cut_short.is_some() && !ranking::has_large_loss(report) => return "No finding in the part of the run that was recorded.".to_owned(),
        _ if ranking::is_run_by_children(report) => return "No finding in this process, whose children did most of the work.".to_owned(),
        Some(Verdict::Unexplained) => {
            let lost = share(report.lost_capacity_ns(), report.usable_ns());
            let mut text = format!("Unexplained: {lost} of the time of the program's cores was lost or not seen, and no rule says why.");
            if let Some(row) = losses(report).first() {
                append!(text, " The largest part was {}.", meaning(row.usage));
            }
            return text;
        }
        Some(Verdict::Healthy) if ranking::has_large_loss(report) => return "No finding. The run is too short for its account to say more.".to_owned(),
        Some(Verdict::Healthy) => format!("Healthy: {} of the cores' time was lost.", share(report.lost_capacity_ns(), report.cores_ns())),
        _ => return "No finding. This report has no account of the cores, and so cannot call the run healthy.".to_owned(),
    };
    let used = report.usable_ns() as f64 / report.wall_ns.max(1) as f64;
    match used.round() as u32 {
        used if used >= report.cores => {}
        ..=1 => text += " It uses one thread at a time.",
        used => append!(text, " It has threads for {used} of the {} cores.", report.cores),
    }
    let taken = report.capacity_ns(CoreUse::Taken);
    if taken > report.cores_ns() / 4 {
        append!(
            text,
            " But {} of the cores' time was taken from it, and threads that seldom run side by side show no contention.",
            share(taken, report.cores_ns())
        );
    }
    let resting = report
        .capacity
        .iter()
        .filter(|row| row.usage == CoreUse::Io)
        .map(|row| row.ns - row.lost_ns.min(row.ns));
    if resting.sum::<u64>() > report.usable_ns() / 2 {
        text += " It mostly waits for timers or requests";
        let causes = report.capacity.iter().filter(|row| row.usage == CoreUse::Io);
        match causes.flat_map(|row| &row.causes).next().filter(|cause| !cause.file.is_empty()) {
            Some(cause) => append!(text, ", in {}.", located(cause)),
            None => text += ".",
        }
    }
    text
}

fn located(cause: &CapacityCause) -> String {
    let name = paths::without_trait(&cause.probe);
    if cause.file.is_empty() {
        name
    } else {
        format!("{name} ({})", paths::place(&cause.file, cause.line))
    }
}

/// For each of the largest losses, the code where it lies.
pub(super) fn where_lost(report: &Report, out: &mut Document) {
    for row in losses(report) {
        let mut text = format!("{} {}", time(row.lost_ns), meaning(row.usage));
        let is_code = |cause: &&CapacityCause| {
            !cause.probe.starts_with('(') && cause.lost_ns > row.lost_ns / LEAST_DIVISOR
        };
        for (index, cause) in row.causes.iter().filter(is_code).take(MAX_CAUSES).enumerate() {
            append!(text, "{} {}", if index == 0 { ", for" } else { "," }, located(cause));
        }
        out.paragraph(Plain, "   - ", text + ".");
    }
}

/// Every use, with its causes.
pub(super) fn write(report: &Report, out: &mut Document) {
    out.table("What the cores did", &["time", "share", "lost"]);
    for row in report.capacity.iter().filter(|row| row.ns > 0) {
        out.row(0, row.usage.name())
            .time(row.ns)
            .share(row.ns, report.cores_ns())
            .time(row.lost_ns);
        for cause in first(&row.causes, MAX_CAUSES) {
            if cause.ns > row.ns / LEAST_DIVISOR && cause.probe != no_probe::OTHER {
                out.row(2, located(cause)).time(cause.ns).share(cause.ns, report.cores_ns());
            }
        }
    }
}
