//! The workflow commands by which GitHub Actions annotates lines of a pull request.

use std::io::{self, Write};

#[cfg(feature = "gate")]
use crate::gate::{Comparison, Verdict, Workload};
use crate::text::{self, escape};
use crate::{Finding, Outcome, Report};

/// GitHub shows no more of one level for a step.
const MOST: usize = 10;

/// Turns the path of a file, as a report or a budget has it, into that from the repository's root.
pub type Locate<'a> = &'a dyn Fn(&str) -> String;

struct Annotation<'a> {
    title: String,
    /// Nothing if it is not known.
    file: &'a str,
    line: u32,
    message: String,
}

/// Writes a warning for each finding, or else a notice that there is none.
pub fn write(report: &Report, locate: Locate<'_>, mut out: impl Write) -> io::Result<()> {
    if report.findings.is_empty() {
        let notice = Annotation::general("pdbg", format!("No finding in {}.", report.program));
        return write_all("notice", [notice], locate, &mut out);
    }
    let warning = |finding| Annotation::of(finding, &text::gain(finding, report.wall_ns));
    write_all("warning", report.findings.iter().map(warning), locate, &mut out)
}

/// Writes an error on each line of a budget that the report with this name has exceeded.
pub fn write_outcomes(
    report: &str,
    outcomes: &[Outcome],
    locate: Locate<'_>,
    mut out: impl Write,
) -> io::Result<()> {
    let errors = outcomes.iter().filter(|outcome| !outcome.met).map(|outcome| Annotation {
        title: format!("Over budget: {report}"),
        file: &outcome.file,
        line: outcome.line,
        message: outcome.message.clone(),
    });
    write_all("error", errors, locate, &mut out)
}

/// Writes each workload's verdict, and a warning for each finding that is new.
#[cfg(feature = "gate")]
pub fn write_comparison(
    comparison: &Comparison,
    locate: Locate<'_>,
    mut out: impl Write,
) -> io::Result<()> {
    let those = |is_meant: fn(&Workload) -> bool| {
        let workloads = comparison.workloads.iter().filter(move |workload| is_meant(workload));
        workloads.map(|workload| {
            let account = text::account(workload, comparison.threshold);
            Annotation::general(&text::headline(workload), account)
        })
    };
    let findings = comparison.workloads.iter().flat_map(|workload| &workload.new_findings);
    let findings = findings.map(|finding| Annotation::of(finding, "new in this change"));
    write_all("error", those(|it| it.fails), locate, &mut out)?;
    let open = those(|it| it.verdict == Verdict::Inconclusive && !it.fails);
    write_all("warning", findings.chain(open), locate, &mut out)?;
    write_all("notice", those(|it| it.verdict == Verdict::Pass), locate, &mut out)
}

impl<'a> Annotation<'a> {
    fn general(title: &str, message: String) -> Self {
        Self { title: title.to_owned(), file: "", line: 0, message }
    }

    fn of(finding: &'a Finding, remark: &str) -> Self {
        Self {
            title: format!("{}: {remark}", finding.kind.title()),
            file: &finding.file,
            line: finding.line,
            message: format!("{}\nTry: {}", finding.message, finding.remedy),
        }
    }
}

/// Where there are too many to be shown, the last one that is says so.
fn write_all<'a>(
    level: &str,
    annotations: impl IntoIterator<Item = Annotation<'a>>,
    locate: Locate<'_>,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut annotations: Vec<_> = annotations.into_iter().collect();
    if annotations.len() > MOST {
        let titles: Vec<_> = annotations.drain(MOST - 1..).map(|rest| rest.title).collect();
        let title = format!("And {} more", titles.len());
        annotations.push(Annotation::general(&title, titles.join("\n")));
    }
    for Annotation { title, file, line, message } in annotations {
        let place = match (file, line) {
            ("", _) => String::new(),
            (file, 0) => format!("file={},", property(&locate(file))),
            (file, line) => format!("file={},line={line},", property(&locate(file))),
        };
        writeln!(out, "::{level} {place}title={}::{}", property(&title), data(&message))?;
    }
    Ok(())
}

fn data(text: &str) -> String {
    escape(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A"))
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
