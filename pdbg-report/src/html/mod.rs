//! The report as one page for a browser, which needs no server and no network.
//!
//! The page is a fixed shell around the report's JSON. Users' text is only ever in that JSON, and the
//! script puts it only in text nodes.

mod assets;
mod excerpts;
mod places;
#[cfg(test)]
mod tests;
mod trim;

use std::io::{self, Write};

use self::excerpts::Excerpts;
pub use self::excerpts::{Source, workspace, workspace_around};
pub use self::places::Place;
use self::trim::{MAX_ROWS, TrimmedReport};
use crate::json::{self, ToJson};
use crate::rows::first;
use crate::{Finding, Report, impl_to_json, text};

/// The data that the script gets. `script/page.js` has the same shape.
#[derive(Default)]
struct Page<'a> {
    report: Option<TrimmedReport<'a>>,
    /// Conflicts' keys, of which a JavaScript number could lose digits.
    keys: &'a [Option<String>],
    findings: &'a [Wording],
    /// What it means if the report has no finding.
    health: &'a str,
    /// What each row of the account means.
    uses: &'a [String],
    /// A sentence on each table that was cut.
    left_out: &'a [String],
    comparison: Option<&'a dyn ToJson>,
    /// The names of base and of new.
    sides: &'a [String],
    verdicts: &'a [Verdict],
    source: Option<&'a Excerpts>,
}

impl_to_json!(Page<'_> { report, keys, findings, health, uses, left_out, comparison, sides, verdicts, source });

/// A finding's headline, as the text has it.
pub struct Wording {
    title: String,
    gain: String,
}

impl_to_json!(Wording { title, gain });

/// One workload of a comparison, as the text words it.
pub struct Verdict {
    /// The verdict, with the times.
    pub headline: String,
    /// What the verdict rests on.
    pub account: String,
    /// Its new findings.
    pub findings: Vec<Wording>,
}

impl_to_json!(Verdict { headline, account, findings });

/// The headlines of `findings` in a run that took `wall_ns`.
pub fn wordings(findings: &[Finding], wall_ns: u64) -> Vec<Wording> {
    let mut wordings = Vec::new();
    for found in findings {
        wordings.push(Wording { title: found.kind.title(), gain: text::gain(found, wall_ns) });
    }
    wordings
}

/// Writes the page of `report`, with the lines around each place that it names if there is a `source`.
pub fn write(report: &Report, source: Option<&Source>, out: &mut dyn Write) -> io::Result<()> {
    let mut keys = Vec::new();
    for conflict in first(&report.conflicts, MAX_ROWS) {
        keys.push(conflict.key.map(|key| format!("{key}")));
    }
    let mut uses = Vec::new();
    for row in &report.capacity {
        uses.push(text::meaning(row.usage).to_owned());
    }
    let excerpts = source.map(|source| source.excerpts(&places::of_report(report)));
    let page = Page {
        report: Some(TrimmedReport(report)),
        keys: &keys,
        findings: &wordings(first(&report.findings, MAX_ROWS), report.wall_ns),
        health: &text::no_findings(report),
        uses: &uses,
        left_out: &trim::left_out(report),
        source: excerpts.as_ref(),
        ..Page::default()
    };
    assets::write(&json::packed(&page), out)
}

/// Writes the page of one of `cargo pdbg`'s comparisons of two `sides`, which has a verdict for each
/// workload. If there is a `source`, the page has the lines around `places`.
#[cfg(feature = "all-formats")]
pub fn write_comparison(
    comparison: &dyn ToJson,
    sides: &[String; 2],
    verdicts: &[Verdict],
    places: &[Place<'_>],
    source: Option<&Source>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let excerpts = source.map(|source| source.excerpts(places));
    let (comparison, source) = (Some(comparison), excerpts.as_ref());
    assets::write(
        &json::packed(&Page { comparison, sides, verdicts, source, ..Page::default() }),
        out,
    )
}
