//! The first screen: the verdict, what to change, what was not seen, and the top of the profile.

use super::document::Document;
use super::document::Emphasis::{Faint, Plain, Strong};
use super::memory::TOO_FEW_SAMPLES;
use super::tables::known_memory_ns;
use super::{Detail, account, functions, memory, requests, tables, transactions, waiting};
use crate::figures::{share, time};
use crate::rows::first;
use crate::{Finding, FindingKind, NoteKind, Probe, Report, Verdict, paths};

const MAX_FINDINGS: usize = 3;
const MAX_PROBE_ROWS: usize = 6;
/// Most functions take two lines. Beside probes they get half as many rows.
const MAX_FUNCTION_ROWS: usize = 6;
/// The most rows of each other table.
const MAX_ROWS: usize = 3;

pub(super) fn write(report: &Report, detail: Detail, out: &mut Document) {
    if !report.recorded {
        let advice = "Nothing was recorded. Build with --features pdbg/enabled.";
        return out.paragraph(Strong, "pdbg  ", advice);
    }
    verdict(report, out);
    out.blank();
    let max_findings = if detail == Detail::Full { usize::MAX } else { MAX_FINDINGS };
    for (index, found) in first(&report.findings, max_findings).iter().enumerate() {
        finding(index + 1, found, report.wall_ns, out);
        out.blank();
    }
    if report.findings.is_empty() {
        out.paragraph(Strong, "", account::no_findings(report));
        if report.verdict == Some(Verdict::Unexplained) {
            account::where_lost(report, out);
        }
        out.blank();
    }
    if detail == Detail::Summary {
        waiting::summary(report, out);
    }
    for note in &report.notes {
        if note.kind == NoteKind::Unseen {
            out.paragraph(Plain, "Not seen: ", &note.message);
        }
    }
    let overhead = report.overhead.estimated_ns;
    let percent = 100.0 * overhead as f64 / report.time.running_ns().max(overhead).max(1) as f64;
    if percent < 0.1 {
        out.paragraph(Plain, "Overhead: ", "under 0.1% of the running time, by estimate.");
    } else {
        let cost = format_args!("about {} ({percent:.1}% of the running time).", time(overhead));
        out.paragraph(Plain, "Overhead: ", cost);
    }

    if detail == Detail::Summary {
        let probes = first(&report.probes, MAX_PROBE_ROWS);
        tables::probes(probes, out);
        let rows = if probes.is_empty() { MAX_FUNCTION_ROWS } else { MAX_FUNCTION_ROWS / 2 };
        let has_unknown = functions::summary(report, rows, out);
        // In async code the threads' waits are mostly those of idle workers.
        if report.task_waits.is_empty() {
            tables::objects(first(&report.objects, MAX_ROWS), out);
        }
        requests::task_waits(first(&report.task_waits, MAX_ROWS), false, out);
        memory::data(report, false, MAX_ROWS, out);
        transactions::write(report, MAX_ROWS, false, out);
        out.blank();
        let is_unknown = |probe: &Probe| known_memory_ns(&probe.own, probe.self_samples).is_none();
        if report.memory.unavailable.is_none() && (has_unknown || probes.iter().any(is_unknown)) {
            let legend = format_args!("{TOO_FEW_SAMPLES} to tell memory from compute.");
            out.paragraph(Faint, "?     ", legend);
        }
        let more =
            "PDBG_REPORT=full for every thread, call and wait; PDBG_JSON=report.json to save it.";
        out.paragraph(Faint, "More: ", more);
    }
}

fn verdict(report: &Report, out: &mut Document) {
    let split = &report.time;
    out.paragraph(Strong, "pdbg  ", title(report));
    requests::lead(report, out);
    if !report.capacity.is_empty() {
        out.paragraph(Plain, "      cores:   ", account::uses(report));
    }
    let part = |nanos| share(nanos, split.total_ns());
    let mut parts = match known_memory_ns(split, report.memory.samples) {
        Some(stalled) => format!("compute {}  memory {}", part(split.compute_ns), part(stalled)),
        None => {
            let mut parts = format!("compute {}  memory ?", part(split.running_ns()));
            if report.memory.unavailable.is_none() {
                append!(parts, " ({TOO_FEW_SAMPLES})");
            }
            parts
        }
    };
    append!(parts, "  sync {}", part(report.lost_sync_ns()));
    let idle = part(report.idle_ns);
    if idle != "0%" {
        append!(parts, "  idle {idle}");
    }
    append!(parts, "  blocked {}  preempted {}", part(split.blocked_ns), part(split.preempted_ns));
    out.paragraph(Plain, "      threads: ", &parts);
    if let Some(kernel) = functions::kernel_share(report) {
        out.paragraph(Plain, "      ", kernel);
    }
    for note in &report.notes {
        if note.kind == NoteKind::Warning {
            out.paragraph(Strong, "      ", &note.message);
        }
    }
}

/// Such as `app: the last 30.0 s of 95.0 s, 1.5 of 2 cores busy`.
pub fn title(report: &Report) -> String {
    let Report { program, cores, wall_ns, .. } = report;
    let mut period = time(*wall_ns);
    if let Some(start @ 1..) = report.window_start_ns {
        period = format!("the last {period} of {}", time(start.saturating_add(*wall_ns)));
    }
    let busy = report.time.running_ns() as f64 / (*wall_ns).max(1) as f64;
    let unit = if *cores == 1 { "core" } else { "cores" };
    format!("{program}: {period}, {busy:.1} of {cores} {unit} busy")
}

/// Such as `about 1.40x faster if fixed (1.27 to 1.54x, measured)`.
pub(crate) fn gain(finding: &Finding, wall_ns: u64) -> String {
    let p99 =
        finding.p99_ns.map(|[now, then]| format!("p99 from {} to about {}", time(now), time(then)));
    let mut gain = match finding.speedup {
        Some(speedup) => {
            let p99 = p99.map(|p99| format!("{p99}, and ")).unwrap_or_default();
            format!("{p99}about {}x faster if fixed", factor(speedup))
        }
        None if let Some(p99) = p99 => p99 + " if fixed",
        None if finding.kind == FindingKind::Deadlock => {
            format!("stuck for {}", time(finding.lost_ns))
        }
        None if finding.kind == FindingKind::IoBound => {
            "the pace is set outside the program".to_owned()
        }
        None if finding.lost_ns < wall_ns / 100 => "no gain in wall time was seen".to_owned(),
        None => format!("about {} to gain", time(finding.lost_ns)),
    };
    let range =
        finding.speedup_range.map(|[low, high]| format!("{} to {}x, ", factor(low), factor(high)));
    append!(gain, " ({}{})", range.unwrap_or_default(), finding.confidence.name());
    gain
}

/// A speed-up, with no more figures than its range bears out.
fn factor(speedup: f64) -> String {
    format!("{speedup:.*}", usize::from(speedup < 9.95) + usize::from(speedup < 1.995))
}

/// A finding's kind, line and gain, in a run of `wall_ns`.
pub fn headline(finding: &Finding, wall_ns: u64) -> String {
    let mut headline = finding.kind.title();
    if !finding.file.is_empty() {
        append!(headline, " at {}", paths::place(&finding.file, finding.line));
    }
    append!(headline, ": {}", gain(finding, wall_ns));
    headline
}

fn finding(number: usize, finding: &Finding, wall_ns: u64, out: &mut Document) {
    out.paragraph(Strong, &format!("{number}. "), headline(finding, wall_ns));
    out.paragraph(Plain, "   ", &finding.message);
    functions::evidence(&finding.stack, "   In: ", out);
    out.paragraph(Plain, "   Try: ", &finding.remedy);
}
