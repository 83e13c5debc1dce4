//! The speed-up at each thread count, where the rest of it went, and what grew.

use super::layout::{FAINT, Page, STRONG};
use super::tables::row;
use crate::figures::time;
use crate::{Report, ScalingStep};

const HEADINGS: [&str; 9] = [
    "Threads",
    "time",
    "speed-up",
    "of",
    "extra work",
    "waiting",
    "blocked",
    "preempted",
    "unused",
];

pub(super) fn write(report: &Report, page: &mut Page) {
    let [first, .., last] = &report.scaling[..] else { return };
    let speedup = |step: &ScalingStep| first.wall_ns as f64 / step.wall_ns.max(1) as f64;
    let ideal = |step: &ScalingStep| f64::from(step.threads) / f64::from(first.threads);
    let verdict = format!(
        "Speed-up from {} to {} threads: {:.2}x, of an ideal {:.2}x",
        first.threads,
        last.threads,
        speedup(last),
        ideal(last)
    );
    page.paragraph(STRONG, "pdbg  ", &verdict);

    let headings = &HEADINGS[..if report.recorded { HEADINGS.len() } else { 4 }];
    let step = |step: &ScalingStep| {
        let figures =
            [time(step.wall_ns), format!("{:.2}x", speedup(step)), format!("{:.2}x", ideal(step))];
        let losses = [
            step.extra_work_ns,
            step.waiting_ns,
            step.blocked_ns,
            step.preempted_ns,
            step.unused_ns,
        ];
        let losses = losses.map(|loss| {
            format!("{}%", (100.0 * loss as f64 / step.wall_ns.max(1) as f64).round() as i64)
        });
        let has_losses = report.recorded && step.threads != first.threads;
        row(
            0,
            step.threads.to_string(),
            figures.into_iter().chain(losses.into_iter().filter(|_| has_losses)),
        )
    };
    page.table(headings, report.scaling.iter().map(step));
    if report.recorded {
        page.paragraph(
            FAINT,
            "",
            "The shares are the parts of each time that perfect scaling would not have taken.",
        );
    }

    let grew = |name: String, by: u64| row(0, name, [format!("+{}", time(by))]);
    let probes = last
        .probes
        .iter()
        .map(|term| grew(format!("running in {}", term.probe), term.ns.unsigned_abs()));
    let objects =
        last.objects.iter().map(|link| grew(format!("waiting at {}", link.object), link.ns));
    page.table(&["What grew, over all threads", "by"], probes.chain(objects));
    page.blank();
}
