//! The commands that only read saved reports: `report`, `check` and `merge`.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;

use pdbg_report::export::{bencher, chrome, folded, github, prometheus};
use pdbg_report::text::{self, Detail, escape, markdown};
use pdbg_report::{Budget, html, json};

use super::{annotation_paths, page};
use crate::arguments::{Check, Format, Merge, Render, VerdictFormat};
use crate::failure::{Failure, Result};
use crate::{gate, output, pprof};

pub fn report(arguments: &Render) -> Result<ExitCode> {
    let report = gate::read(&arguments.file)?;
    if matches!(arguments.format, Format::Chrome) && report.timeline.tracks.is_empty() {
        let file = arguments.file.display();
        return Err(Failure::new(format!(
            "{file}: there is no timeline to trace. A merged report has none, nor one from PDBG=passive."
        )));
    }
    let is_binary = matches!(arguments.format, Format::Pprof);
    if is_binary && arguments.output.is_none() && io::stdout().is_terminal() {
        return Err(Failure::new("pprof's format is not text. Give it a file with --output."));
    }
    let source = match arguments.format {
        Format::Html => page::source(&arguments.source, Some(&arguments.file))?,
        _ => None,
    };
    output::write(arguments.output.as_deref(), |out, styled| match arguments.format {
        Format::Summary => text::write(&report, Detail::Summary, styled, out),
        Format::Full => text::write(&report, Detail::Full, styled, out),
        Format::Html => html::write(&report, source.as_ref(), out),
        Format::Json => json::write(&report, out),
        Format::Chrome => chrome::write(&report, out),
        Format::Folded => folded::write(&report, out),
        Format::Pprof => pprof::write(&report, out),
        Format::Markdown => markdown::write(&report, out),
        Format::Github => {
            github::write(&report, &annotation_paths::for_report(&report, arguments), out)
        }
        Format::Bencher => bencher::write(&report, out),
        Format::Prometheus => prometheus::write(&report, out),
    })?;
    Ok(ExitCode::SUCCESS)
}

pub fn check(arguments: &Check) -> Result<ExitCode> {
    let budget = Budget::read(&arguments.budget)?;
    let mut all_met = true;
    for file in &arguments.files {
        let name = escape(&file.to_string_lossy());
        let outcomes = budget.check(&gate::read(file)?);
        let outcomes =
            outcomes.map_err(|fault| Failure::new(format!("{fault} The report is {name}.")))?;
        let exceeded = outcomes.iter().filter(|outcome| !outcome.met).count();
        all_met &= exceeded == 0;
        let verdict = match exceeded {
            0 => format!("Within budget: {name}."),
            _ => format!("Over budget: {name}, on {exceeded} of {}.", outcomes.len()),
        };
        output::write(None, |out, _| match arguments.format {
            VerdictFormat::Text => {
                outcomes.iter().try_for_each(|outcome| writeln!(out, "{outcome}"))?;
                writeln!(out, "{verdict}")
            }
            VerdictFormat::Markdown => markdown::write_outcomes(&verdict, &outcomes, out),
            VerdictFormat::Github => {
                github::write_outcomes(
                    &name,
                    &outcomes,
                    &annotation_paths::of_argument,
                    &mut *out,
                )?;
                writeln!(out, "{verdict}")
            }
        })?;
    }
    Ok(if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub fn merge(arguments: &Merge) -> Result<ExitCode> {
    let progress = output::progress();
    let show = |file: &Path| progress.set_message(escape(&file.to_string_lossy()));
    let report = gate::read_merged(&arguments.files, &show).map_err(Failure::new)?;
    drop(progress);
    output::write(arguments.output.as_deref(), |out, _| json::write(&report, out))?;
    Ok(ExitCode::SUCCESS)
}
