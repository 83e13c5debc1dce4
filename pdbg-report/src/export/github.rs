//! The workflow commands by which GitHub Actions annotates lines of a pull request.

use std::io::{self, Write};

use crate::escape::escape;
use crate::text;
use crate::{Finding, Outcome, Report};

/// The most annotations of one level that GitHub shows for a step.
const MAX_ANNOTATIONS: usize = 10;

/// Turns the path of a file, as a report or a budget has it, into that from the repository's root.
pub type Locate<'a> = &'a dyn Fn(&str) -> String;

/// A message, on a line of a file or on the whole job.
pub struct Annotation<'a> {
    title: String,
    /// Empty if it is not known.
    file: &'a str,
    line: u32,
    message: String,
}

/// Writes a warning for each finding, or else a notice that there is none.
pub fn write(report: &Report, locate: Locate<'_>, out: &mut dyn Write) -> io::Result<()> {
    if report.findings.is_empty() {
        let notice = Annotation::general(
            "pdbg",
            format!("{}: {}", report.program, text::no_findings(report)),
        );
        return write_annotations("notice", [notice], locate, out);
    }
    let warning = |finding| Annotation::of_finding(finding, &text::gain(finding, report.wall_ns));
    write_annotations("warning", report.findings.iter().map(warning), locate, out)
}

/// Writes an error on each line of a budget that the report with this name has exceeded.
pub fn write_outcomes(
    report: &str,
    outcomes: &[Outcome],
    locate: Locate<'_>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let errors = outcomes.iter().filter(|outcome| !outcome.met).map(|outcome| Annotation {
        title: format!("Over budget: {report}"),
        file: &outcome.file,
        line: outcome.line,
        message: outcome.message.clone(),
    });
    write_annotations("error", errors, locate, out)
}

impl<'a> Annotation<'a> {
    /// One that is on no file.
    pub fn general(title: &str, message: String) -> Self {
        Self { title: title.to_owned(), file: "", line: 0, message }
    }

    /// One on the line of `finding`, with `remark` in its title.
    pub fn of_finding(finding: &'a Finding, remark: &str) -> Self {
        Self {
            title: format!("{}: {remark}", finding.kind.title()),
            file: &finding.file,
            line: finding.line,
            message: format!("{}\nTry: {}", finding.message, finding.remedy),
        }
    }
}

/// Writes `annotations` at one `level`. Those that GitHub would not show are listed in the last one.
pub fn write_annotations<'a>(
    level: &str,
    annotations: impl IntoIterator<Item = Annotation<'a>>,
    locate: Locate<'_>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut annotations: Vec<_> = annotations.into_iter().collect();
    if annotations.len() > MAX_ANNOTATIONS {
        let titles: Vec<_> =
            annotations.drain(MAX_ANNOTATIONS - 1..).map(|rest| rest.title).collect();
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
