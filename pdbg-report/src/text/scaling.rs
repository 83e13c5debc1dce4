//! The speed-up at each thread count, where the rest of it went, and what grew.

use super::document::Document;
use super::document::Emphasis::{Faint, Strong};
use crate::figures::time;
use crate::{Report, ScalingStep};

pub(super) fn write(report: &Report, out: &mut Document) {
    let [first, .., last] = &report.scaling[..] else { return };
    let speedup = |step: &ScalingStep| first.wall_ns as f64 / step.wall_ns.max(1) as f64;
    let ideal = |step: &ScalingStep| match step.ideal_ns {
        0 => f64::from(step.threads) / f64::from(first.threads),
        nanos => first.wall_ns as f64 / nanos as f64,
    };
    let (from, to) = (first.threads, last.threads);
    let verdict = format_args!(
        "Speed-up from {from} to {to} threads: {:.2}x, of an ideal {:.2}x",
        speedup(last),
        ideal(last)
    );
    out.paragraph(Strong, "pdbg  ", verdict);

    out.table("Threads", &["time", "speed-up", "of"]);
    if report.recorded {
        out.cells(&["extra work", "waiting", "blocked", "preempted", "unused"]);
    }
    for step in &report.scaling {
        out.row(0, format_args!("{}", step.threads)).time(step.wall_ns);
        out.cell(format!("{:.2}x", speedup(step))).cell(format!("{:.2}x", ideal(step)));
        if report.recorded && step.threads != first.threads {
            let ScalingStep {
                extra_work_ns, waiting_ns, blocked_ns, preempted_ns, unused_ns, ..
            } = *step;
            for &loss in &[extra_work_ns, waiting_ns, blocked_ns, preempted_ns, unused_ns] {
                let percent = (100.0 * loss as f64 / step.wall_ns.max(1) as f64).round() as i64;
                out.cell(format!("{percent}%"));
            }
        }
    }
    if report.recorded {
        let legend =
            "The shares are the parts of each time that perfect scaling would not have taken.";
        out.paragraph(Faint, "", legend);
    }

    out.table("What grew, over all threads", &["by"]);
    for term in last.probes.iter().chain(&last.functions) {
        out.row(0, format_args!("running in {}", term.probe));
        out.cell(format!("+{}", time(term.ns.unsigned_abs())));
    }
    for link in &last.objects {
        out.row(0, format_args!("waiting at {}", link.object)).cell(format!("+{}", time(link.ns)));
    }
    out.blank();
}
