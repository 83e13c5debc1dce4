//! The commands that only read saved reports: `report`, `check` and `merge`.

use std::path::PathBuf;
use std::process::ExitCode;

use pdbg_report::text::{self, Detail, escape};
use pdbg_report::{Budget, Report, gate, json};

use crate::arguments::{Check, Format, Merge, Render};
use crate::failure::{Failure, Result};
use crate::output;

pub fn report(arguments: &Render) -> Result<ExitCode> {
    let report = gate::read(&arguments.file)?;
    output::write(arguments.output.as_deref(), |out, styled| match arguments.format {
        Format::Summary => text::write(&report, Detail::Summary, styled, out),
        Format::Full => text::write(&report, Detail::Full, styled, out),
        Format::Json => json::write(&report, out),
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
        output::write(None, |out, _| {
            outcomes.iter().try_for_each(|outcome| writeln!(out, "{outcome}"))?;
            match exceeded {
                0 => writeln!(out, "Within budget: {name}."),
                _ => writeln!(out, "Over budget: {name}, on {exceeded} of {}.", outcomes.len()),
            }
        })?;
    }
    Ok(if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub fn merge(arguments: &Merge) -> Result<ExitCode> {
    let progress = output::progress();
    let report =
        merged(&arguments.files, &|file| progress.set_message(escape(&file.to_string_lossy())))?;
    drop(progress);
    output::write(arguments.output.as_deref(), |out, _| json::write(&report, out))?;
    Ok(ExitCode::SUCCESS)
}

/// By halves, so that few reports are held at once and no row is merged often.
pub fn merged(files: &[PathBuf], reading: &dyn Fn(&PathBuf)) -> Result<Report> {
    match files {
        [] => Err(Failure::new("there is no report to merge.")),
        [file] => {
            reading(file);
            Ok(gate::read(file)?)
        }
        _ => {
            let (first, second) = files.split_at(files.len() / 2);
            gate::merge(merged(first, reading)?, merged(second, reading)?).ok_or_else(|| {
                Failure::new("the reports' times add up to more than the limit of 36 years.")
            })
        }
    }
}
