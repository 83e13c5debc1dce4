//! A comparison in words and tables: its verdict, and the probes, functions, objects and causes behind it.

use pdbg_report::figures::{count, time};
use pdbg_report::paths;
use pdbg_report::text::Emphasis::{Faint, Plain, Strong};
use pdbg_report::text::{Document, escape};

use crate::gate::{Change, Comparison, Measure, Workload, failing_p99};

/// The most rows of each table, and the most causes under each object.
const MAX_ROWS: usize = 8;
const MAX_CAUSES: usize = 3;
const HEADINGS: &[&str] = &["base", "new", "change"];

pub(super) fn of(comparison: &Comparison) -> Document {
    let mut out = Document::default();
    for (number, workload) in comparison.workloads.iter().enumerate() {
        if number > 0 {
            out.blank();
        }
        out.paragraph(Strong, "pdbg  ", headline(workload));
        for line in account(workload, comparison.threshold).lines() {
            out.paragraph(Plain, "      ", line);
        }
        changes(&workload.changes, &mut out);
        for finding in &workload.new_findings {
            let mut title = finding.kind.title();
            if !finding.file.is_empty() {
                title += &format!(" at {}", paths::place(&finding.file, finding.line));
            }
            out.blank();
            out.paragraph(Strong, "New: ", title);
            out.paragraph(Plain, "     ", &finding.message);
            out.paragraph(Plain, "     Try: ", &finding.remedy);
        }
    }
    for note in &comparison.notes {
        out.blank();
        out.paragraph(Plain, "", note);
    }
    out
}

fn percent(ratio: f64) -> String {
    format!("{:+.1}%", 100.0 * (ratio - 1.0))
}

/// The verdict, with the times.
pub(super) fn headline(workload: &Workload) -> String {
    let name = workload.benchmark.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
    let [base, new] = [workload.base_ns, workload.new_ns].map(|nanos| time(nanos.round() as u64));
    let per = workload.per.as_ref().map(|unit| format!(" per {unit}")).unwrap_or_default();
    let p99 = failing_p99(&workload.changes)
        .map(|(p99, _)| format!("{:.1} times the p99. The time is ", p99.new / p99.base.max(1.0)));
    let (verdict, p99) = (workload.verdict, p99.unwrap_or_default());
    format!("{name}{verdict:?}: {p99}{}, from {base} to {new}{per}", percent(workload.ratio))
}

/// What the verdict rests on, in a line or two.
pub(super) fn account(workload: &Workload, threshold: f64) -> String {
    let threshold = format!("The threshold is {}.", percent(1.0 + threshold));
    let interval = workload.interval.map(|(low, high)| {
        let (low, high, pairs) = (percent(low), percent(high), workload.pairs);
        format!("Between {low} and {high} after {pairs} pairs of runs. ")
    });
    let reason = workload.reason.as_ref().map(|reason| format!("\n{}", escape(reason)));
    interval.unwrap_or_default() + &threshold + &reason.unwrap_or_default()
}

fn changes(changes: &[Change], out: &mut Document) {
    let of = |measure| changes.iter().filter(move |change| change.measure == measure);
    out.table("Latency", HEADINGS);
    for latency in of(Measure::Median).chain(of(Measure::P99)).take(MAX_ROWS) {
        figures(
            latency,
            out.row(0, format_args!("{} of {}", latency.measure.name(), latency.subject())),
        );
        let causes = of(Measure::Tail)
            .filter(|it| latency.measure == Measure::P99 && it.object == latency.object);
        for cause in causes.take(MAX_CAUSES) {
            figures(cause, out.row(2, format_args!("caused by {}", cause.subject())));
        }
    }
    table("Critical path", of(Measure::CriticalPath), out);
    table("Probe's own time, less waits", of(Measure::OwnTime), out);
    table("Function, with its library calls", of(Measure::FunctionTime), out);
    table("Suspended", of(Measure::Suspended), out);
    out.table("Waiting at", HEADINGS);
    for object in of(Measure::Waiting).take(MAX_ROWS) {
        figures(object, out.row(0, object.subject()));
        let causes = of(Measure::WaitingFor).filter(|cause| cause.object == object.object);
        for cause in causes.take(MAX_CAUSES) {
            figures(cause, out.row(2, format_args!("caused by {}", cause.subject())));
        }
    }
    table("Count", changes.iter().filter(|change| change.measure.is_count()), out);
    if changes.iter().any(|change| change.within_noise) {
        out.blank();
        out.paragraph(Faint, "", "~ is within this figure's noise from run to run.");
    }
}

fn table<'a>(title: &str, mut changes: impl Iterator<Item = &'a Change>, out: &mut Document) {
    out.table(title, HEADINGS);
    for change in changes.by_ref().take(MAX_ROWS) {
        match change.measure.is_count() {
            true => out.row(0, format_args!("{} of {}", change.measure.name(), change.subject())),
            false => out.row(0, change.subject()),
        };
        figures(change, out);
    }
    if let left @ 1.. = changes.count() {
        out.row(0, format_args!("and {left} more, which --json has"));
    }
}

/// The cells under [`HEADINGS`].
fn figures(change: &Change, out: &mut Document) {
    let figure = |value: f64| match change.measure.is_count() {
        false => time(value.round() as u64),
        true if value.fract() == 0.0 => count(value as u64),
        true => format!("{value:.2}"),
    };
    let sign = if change.new > change.base { '+' } else { '-' };
    let by = match change.new / change.base {
        _ if !change.measure.is_count() => format!("{sign}{}", figure(change.size())),
        ratio if ratio.is_infinite() => "from none".to_owned(),
        ratio if (ratio - 1.0).abs() < 0.001 => format!("{:+.0}", change.new - change.base),
        ratio => percent(ratio),
    };
    let noise = if change.within_noise { "~" } else { "" };
    out.cell(figure(change.base)).cell(figure(change.new)).cell(format!("{noise}{by}"));
}
