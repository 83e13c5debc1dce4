//! A comparison as text, Markdown, GitHub's annotations, or a page.

mod document;

use std::io::{self, Write};

use pdbg_report::export::github::{Annotation, Locate, write_annotations};
use pdbg_report::json::{ToJson, Writer};
use pdbg_report::{Finding, html, impl_to_json, text};

use self::document::{account, headline};
use crate::gate::{Change, Comparison, Measure, SlowRuns, StackChange, Verdict, Workload};

/// Writes `comparison` in at most 100 columns, with terminal styles if `styled`.
pub fn text(comparison: &Comparison, styled: bool, out: &mut dyn Write) -> io::Result<()> {
    text::terminal::write(&document::of(comparison), styled, out)
}

/// Writes `comparison` for a job's summary.
pub fn markdown(comparison: &Comparison, out: &mut dyn Write) -> io::Result<()> {
    text::markdown::write_document(&document::of(comparison), out)
}

/// Writes an annotation with each workload's verdict, and a warning for each finding that is new.
pub fn github(comparison: &Comparison, locate: Locate<'_>, out: &mut dyn Write) -> io::Result<()> {
    let verdicts = |is_meant: fn(&&Workload) -> bool| {
        let workloads = comparison.workloads.iter().filter(is_meant);
        workloads.map(|it| Annotation::general(&headline(it), account(it, comparison.threshold)))
    };
    let findings =
        new_findings(comparison).map(|it| Annotation::of_finding(it, "new in this change"));
    write_annotations("error", verdicts(|it| it.fails), locate, out)?;
    let open = verdicts(|it| it.verdict == Verdict::Inconclusive && !it.fails);
    write_annotations("warning", findings.chain(open), locate, out)?;
    write_annotations("notice", verdicts(|it| it.verdict == Verdict::Pass), locate, out)
}

/// Writes the page of `comparison`, with the lines around its new findings if there is a `source`.
/// `sides` are the names of base and of new.
pub fn html(
    comparison: &Comparison,
    sides: &[String; 2],
    source: Option<&html::Source>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let verdict = |workload| html::Verdict {
        headline: headline(workload),
        account: account(workload, comparison.threshold),
        findings: html::wordings(&workload.new_findings, workload.new_ns as u64),
    };
    let verdicts: Vec<_> = comparison.workloads.iter().map(verdict).collect();
    let places: Vec<_> = new_findings(comparison).map(|found| (&*found.file, found.line)).collect();
    html::write_comparison(comparison, sides, &verdicts, &places, source, out)
}

/// The findings that are new in any workload.
pub(crate) fn new_findings(comparison: &Comparison) -> impl Iterator<Item = &Finding> {
    comparison.workloads.iter().flat_map(|workload| &workload.new_findings)
}

// The page's data is packed, which serde_json cannot write.
impl_to_json!(Comparison { verdict, fails, threshold, workloads, notes });
impl_to_json! {
    Workload {
        benchmark, per, verdict, fails, reason, pairs, slow_runs, base_ns, new_ns, ratio, interval,
        changes, new_findings, stacks,
    }
}
impl_to_json!(StackChange { name, depth, ns });
impl_to_json!(SlowRuns { base, new });
impl_to_json!(Change { measure, probe, object, base, new, within_noise });

impl ToJson for Verdict {
    fn write_json(&self, out: &mut Writer) {
        serde_json::json!(self).as_str().write_json(out);
    }
}

impl ToJson for Measure {
    fn write_json(&self, out: &mut Writer) {
        serde_json::json!(self).as_str().write_json(out);
    }
}
