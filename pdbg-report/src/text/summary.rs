//! The first screen: the verdict, what to change, what was not seen, and the top of the profile.

use super::layout::{FAINT, PLAIN, Page, STRONG};
use super::{Detail, memory, tables, transactions};
use crate::figures::{share, time};
use crate::{Confidence, Finding, NoteKind, Probe, Report, paths};

const FINDINGS: usize = 3;
const PROBES: usize = 6;
const OBJECTS: usize = 3;
const DATA: usize = 3;
const TRANSACTIONS: usize = 3;

pub(super) fn write(report: &Report, detail: Detail, page: &mut Page) {
    if !report.recorded {
        return page.paragraph(
            STRONG,
            "pdbg  ",
            "Nothing was recorded. Build with --features pdbg/enabled.",
        );
    }
    verdict(report, page);
    page.blank();
    let shown = if detail == Detail::Full { usize::MAX } else { FINDINGS };
    for (number, found) in report.findings.iter().take(shown).enumerate() {
        finding(number + 1, found, report.wall_ns, page);
        page.blank();
    }
    if report.findings.is_empty() {
        page.paragraph(STRONG, "", &no_findings(report));
        page.blank();
    }
    for note in report.notes.iter().filter(|note| note.kind == NoteKind::Unseen) {
        page.paragraph(PLAIN, "Not seen: ", &note.message);
    }
    let overhead = report.overhead.estimated_ns;
    let of_running = 100.0 * overhead as f64 / report.time.running_ns().max(overhead).max(1) as f64;
    let cost = if of_running < 0.1 {
        "under 0.1% of the running time, by estimate.".to_owned()
    } else {
        format!("about {} ({of_running:.1}% of the running time).", time(overhead))
    };
    page.paragraph(PLAIN, "Overhead: ", &cost);

    if detail == Detail::Summary {
        tables::probes(report.probes.iter().take(PROBES), page);
        tables::objects(report.objects.iter().take(OBJECTS), page);
        memory::data(report, false, DATA, page);
        transactions::write(report, TRANSACTIONS, false, page);
        page.blank();
        let is_unsure = |probe: &Probe| tables::shares(&probe.own, probe.self_samples)[1] == "?";
        if report.memory.unavailable.is_none() && report.probes.iter().take(PROBES).any(is_unsure) {
            page.paragraph(
                FAINT,
                "?     ",
                &format!("{} to tell memory from compute.", memory::TOO_FEW),
            );
        }
        page.paragraph(
            FAINT,
            "More: ",
            "PDBG_REPORT=full for every thread, call and wait; PDBG_JSON=report.json to save it.",
        );
    }
}

fn verdict(report: &Report, page: &mut Page) {
    let Report { program, cores, time: split, .. } = report;
    let busy = split.running_ns() as f64 / report.wall_ns.max(1) as f64;
    let unit = if *cores == 1 { "core" } else { "cores" };
    page.paragraph(
        STRONG,
        "pdbg  ",
        &format!("{program}: {}, {busy:.1} of {cores} {unit} busy", time(report.wall_ns)),
    );

    let part = |part| share(part, split.total_ns());
    let [compute, memory, ..] = tables::shares(split, report.memory.samples);
    let memory = match report.memory.unavailable {
        None if memory == "?" => format!("? ({})", memory::TOO_FEW),
        _ => memory,
    };
    let idle = Some(part(report.idle_ns))
        .filter(|idle| idle != "0%")
        .map(|idle| format!(" ({idle} idle)"));
    let (sync, blocked, preempted) = (
        part(split.sync_ns) + &idle.unwrap_or_default(),
        part(split.blocked_ns),
        part(split.preempted_ns),
    );
    let parts = format!(
        "compute {compute}  memory {memory}  sync {sync}  blocked {blocked}  preempted {preempted}"
    );
    page.paragraph(PLAIN, "      ", &parts);
    for note in report.notes.iter().filter(|note| note.kind == NoteKind::Warning) {
        page.paragraph(STRONG, "      ", &note.message);
    }
}

/// Such as `about 1.40x faster if fixed (measured)`.
pub(crate) fn gain(finding: &Finding, wall_ns: u64) -> String {
    let gain = match finding.speedup {
        Some(speedup) => format!("about {speedup:.2}x faster if fixed"),
        None if finding.lost_ns < wall_ns / 100 => "no gain in wall time was seen".to_owned(),
        None => format!("about {} to gain", time(finding.lost_ns)),
    };
    let confidence = match finding.confidence {
        Confidence::Measured => "measured",
        Confidence::Suspected => "suspected",
    };
    format!("{gain} ({confidence})")
}

fn finding(number: usize, finding: &Finding, wall_ns: u64, page: &mut Page) {
    let title = finding.kind.title();
    let Finding { file, line, .. } = finding;
    let place =
        if file.is_empty() { String::new() } else { format!(" at {}", paths::place(file, *line)) };
    page.paragraph(
        STRONG,
        &format!("{number}. "),
        &format!("{title}{place}: {}", gain(finding, wall_ns)),
    );
    page.paragraph(PLAIN, "   ", &finding.message);
    page.paragraph(PLAIN, "   Try: ", &finding.remedy);
}

/// What it means that there are none.
pub(crate) fn no_findings(report: &Report) -> String {
    let waiting = report.time.sync_ns.saturating_sub(report.idle_ns);
    if waiting > report.time.total_ns() / 10 {
        format!(
            "No finding: threads waited {}, but no edit is known to shorten the run by 5%.",
            time(waiting)
        )
    } else if report.cut_short.is_some() {
        "No finding in the part of the run that was recorded.".to_owned()
    } else {
        "Healthy: no wait that pdbg saw costs 5% of the run.".to_owned()
    }
}
