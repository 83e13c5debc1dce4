//! Does with the report of a recorded command what the user's settings ask.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use pdbg_report::export::prometheus::Exposition;
use pdbg_report::settings::Settings;
use pdbg_report::{Budget, BudgetError, Report, html, json, text};

use crate::commands::page;
use crate::failure::{Failure, Result};
use crate::output;
use crate::record::MergedProcesses;

pub struct Outputs {
    settings: Settings,
    program: PathBuf,
    metrics: Exposition,
    /// With `PDBG_EVERY`, the same line would come up again and again.
    said: BTreeSet<String>,
}

impl Outputs {
    pub fn new(settings: Settings, program: &Path) -> Self {
        Self {
            settings,
            program: program.to_owned(),
            metrics: Exposition::new(),
            said: BTreeSet::new(),
        }
    }

    /// If the report is of a window, the counters go by the `whole` run.
    pub fn write_files(&mut self, report: &Report, whole: Option<&Report>) {
        let Self { settings, program, metrics, said } = self;
        save("PDBG_JSON", settings.json.as_deref(), said, |out| json::write(report, out));
        save("PDBG_HTML", settings.html.as_deref(), said, |out| {
            // The time of a script says nothing of when its programs were built.
            let is_reported = program.file_stem().is_some_and(|name| *name == *report.program);
            let built = program.metadata().and_then(|file| file.modified()).ok();
            let as_of = built.filter(|_| is_reported);
            let source = settings.source.clone().map(|root| html::Source { root, as_of });
            html::write(report, source.as_ref(), out)
        });
        save("PDBG_PROMETHEUS", settings.prometheus.as_deref(), said, |out| {
            metrics.update(whole.unwrap_or(report), whole.map(|_| report));
            metrics.write(out)
        });
    }

    /// Each process has a clock of its own, so only one of their traces is kept.
    pub fn write_trace(&mut self, merged: &MergedProcesses) {
        let Some(path) = self.settings.trace.as_deref() else { return };
        save("PDBG_TRACE", Some(path), &mut self.said, |out| {
            io::copy(&mut File::open(merged.busiest.with_extension("trace"))?, out).map(drop)
        });
        if merged.count > 1 {
            say_once(
                "PDBG_TRACE has only the process that ran longest.".to_owned(),
                &mut self.said,
            );
        }
    }

    /// Writes the text, and shows the page if it is `to_open`.
    pub fn finish(&self, report: &Report, to_open: bool) {
        if let Some(detail) = self.settings.text {
            // The program's last line may have had no end.
            let mut page = b"\n".to_vec();
            let styled = self.settings.may_style && io::stderr().is_terminal();
            let _ = text::write(report, detail, styled, &mut page);
            output::write_stderr(&page);
        }
        if let Some(page) = self.settings.html.as_ref().filter(|page| to_open && page.is_file()) {
            page::open(page);
        }
    }

    /// Whether the report is within `PDBG_BUDGET`, as it is where that is not set.
    pub fn check_budget(&self, report: Option<&Report>) -> Result<bool> {
        let Some(path) = &self.settings.budget else { return Ok(true) };
        let report = report.ok_or_else(|| Failure::new("PDBG_BUDGET was not checked."))?;
        match Budget::read(path).map_err(BudgetError::BadInput).and_then(|it| it.enforce(report)) {
            Ok(()) => Ok(true),
            Err(exceeded @ BudgetError::Exceeded(_)) => {
                format!("pdbg: PDBG_BUDGET: {exceeded}").lines().for_each(output::remark);
                Ok(false)
            }
            Err(fault) => Err(Failure::new(format!("PDBG_BUDGET: {fault}"))),
        }
    }
}

/// A file that cannot be written gets one line, and leaves the program's status as it was.
fn save(
    variable: &str,
    path: Option<&Path>,
    said: &mut BTreeSet<String>,
    content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) {
    if path.is_some()
        && let Err(failure) = output::write(path, |out, _| content(out))
    {
        say_once(format!("{variable}: {}.", failure.message), said);
    }
}

fn say_once(line: String, said: &mut BTreeSet<String>) {
    if !said.contains(&line) {
        output::remark(&format!("pdbg: {line}"));
        said.insert(line);
    }
}
