//! A comparison: its verdict, and then the probes, objects and causes that account for it.

use std::io::{self, Write};

use super::layout::{FAINT, PLAIN, Page, Row, STRONG, escape};
use super::tables::row;
use crate::figures::{count, time};
use crate::gate::{Change, Comparison, Measure, Verdict, Workload};

/// The most rows of each table.
const ROWS: usize = 8;
const CAUSES: usize = 3;

/// Writes `comparison` in at most 100 columns, with terminal styles if `styled`.
pub fn write_comparison(
    comparison: &Comparison,
    styled: bool,
    mut out: impl Write,
) -> io::Result<()> {
    out.write_all(fill(Page::new(styled), comparison).as_bytes())
}

pub(super) fn fill(mut page: Page, comparison: &Comparison) -> String {
    for (number, workload) in comparison.workloads.iter().enumerate() {
        if number > 0 {
            page.blank();
        }
        page.paragraph(STRONG, "pdbg  ", &headline(workload));
        for line in account(workload, comparison.threshold).lines() {
            page.paragraph(PLAIN, "      ", line);
        }
        changes(&workload.changes, &mut page);
        for finding in &workload.new_findings {
            page.blank();
            let place = if finding.file.is_empty() {
                String::new()
            } else {
                format!(" at {}", crate::paths::place(&finding.file, finding.line))
            };
            page.paragraph(STRONG, "New: ", &format!("{}{place}", finding.kind.title()));
            page.paragraph(PLAIN, "     ", &finding.message);
            page.paragraph(PLAIN, "     Try: ", &finding.remedy);
        }
    }
    for note in &comparison.notes {
        page.blank();
        page.paragraph(PLAIN, "", note);
    }
    page.into_text()
}

fn percent(ratio: f64) -> String {
    format!("{:+.1}%", 100.0 * (ratio - 1.0))
}

/// The verdict, with the times.
pub(crate) fn headline(workload: &Workload) -> String {
    let word = match workload.verdict {
        Verdict::Pass => "Pass",
        Verdict::Slower => "Slower",
        Verdict::Inconclusive => "Inconclusive",
    };
    let name = workload.benchmark.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
    let [base, new] = [workload.base_ns, workload.new_ns].map(|nanos| time(nanos.round() as u64));
    let per = workload.per.as_ref().map(|unit| format!(" per {unit}")).unwrap_or_default();
    format!("{name}{word}: {}, from {base} to {new}{per}", percent(workload.ratio))
}

/// What the verdict rests on, in a line or two.
pub(crate) fn account(workload: &Workload, threshold: f64) -> String {
    let threshold = format!("The threshold is {}.", percent(1.0 + threshold));
    let interval = workload.interval.map(|(low, high)| {
        format!(
            "Between {} and {} after {} pairs of runs. ",
            percent(low),
            percent(high),
            workload.pairs
        )
    });
    let reason = workload.reason.as_ref().map(|reason| format!("\n{}", escape(reason)));
    interval.unwrap_or_default() + &threshold + &reason.unwrap_or_default()
}

fn changes(changes: &[Change], page: &mut Page) {
    let of = |measure| changes.iter().filter(move |change| change.measure == measure);
    let timed = |indent, name: &str, change: &Change| {
        let [base, new, by] =
            [change.base, change.new, change.size()].map(|nanos| time(nanos.round() as u64));
        let sign = if change.new > change.base { '+' } else { '-' };
        row(indent, name, [base, new, format!("{}{sign}{by}", doubt(change))])
    };
    let plain = |change| timed(0, &Change::subject(change), change);
    table("Critical path", of(Measure::CriticalPath).map(plain), page);
    table("Probe's own time, less waits", of(Measure::OwnTime).map(plain), page);
    let with_causes = of(Measure::Waiting).take(ROWS).flat_map(|object| {
        let causes = of(Measure::WaitingFor).filter(|cause| cause.object == object.object);
        let causes = causes
            .take(CAUSES)
            .map(|cause| timed(2, &format!("caused by {}", cause.subject()), cause));
        std::iter::once(plain(object)).chain(causes)
    });
    page.table(&["Waiting at", "base", "new", "change"], with_causes);

    let counted = |change: &Change| {
        let [base, new] = [change.base, change.new].map(|number| {
            if number.fract() == 0.0 { count(number as u64) } else { format!("{number:.2}") }
        });
        let by = match change.new / change.base {
            ratio if ratio.is_infinite() => "from none".to_owned(),
            ratio if (ratio - 1.0).abs() < 0.001 => format!("{:+.0}", change.new - change.base),
            ratio => percent(ratio),
        };
        let name = format!("{} of {}", change.measure.name(), change.subject());
        row(0, name, [base, new, format!("{}{by}", doubt(change))])
    };
    table("Count", changes.iter().filter(|change| change.measure.is_count()).map(counted), page);
    if changes.iter().any(|change| change.within_noise) {
        page.blank();
        page.paragraph(FAINT, "", "~ is within this figure's noise from run to run.");
    }
}

fn doubt(change: &Change) -> &'static str {
    if change.within_noise { "~" } else { "" }
}

fn table(title: &str, mut rows: impl Iterator<Item = Row>, page: &mut Page) {
    let mut shown: Vec<Row> = rows.by_ref().take(ROWS).collect();
    let left = rows.count();
    shown.extend((left > 0).then(|| row(0, format!("and {left} more, which --json has"), [])));
    page.table(&[title, "base", "new", "change"], shown);
}
