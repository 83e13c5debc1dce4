//! `cargo pdbg compare`: gets samples of base and new, from files or by running both in turn.

use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use pdbg_report::export::github;
use pdbg_report::gate::{self, Comparison, LEAST_PAIRS, Order, Sample, Trial, Verdict};
use pdbg_report::{html, text};

use crate::arguments::{Compare, VerdictFormat};
use crate::cargo::Build;
use crate::checkout::Checkout;
use crate::failure::{Failure, Result};
use crate::package::Route;
use crate::program::Program;
use crate::{criterion, output, page, signals};

const USUAL_TIME_LIMIT: Duration = Duration::from_secs(180);
/// Each pair's figures are kept, so their number is bounded too.
const MOST_PAIRS: usize = 500;

pub fn compare(arguments: &Compare) -> Result<ExitCode> {
    // Before the runs, which a mistake here would waste.
    let source = arguments.html.as_ref().map(|_| page::source(&arguments.source, None));
    let source = source.transpose()?.flatten();
    let comparison = match arguments {
        Compare { base_cmd: Some(base), new_cmd: Some(new), .. } => {
            signals::defer();
            in_turn(&Program::shell(base)?, &Program::shell(new)?, arguments)?
        }
        Compare { base_rev: Some(revision), .. } => with_revision(revision, arguments)?,
        Compare { rest, .. } if rest.len() == 2 => {
            let mut trial = Trial::new(arguments.threshold);
            trial.push(saved(rest[0].as_ref())?, saved(rest[1].as_ref())?).map_err(Failure::new)?;
            trial.conclude_saved()
        }
        _ => {
            return Err(Failure::new(
                "compare needs two reports, or --base-cmd and --new-cmd, or --base-rev.",
            ));
        }
    };
    output::write(None, |out, styled| match arguments.format {
        VerdictFormat::Text => text::write_comparison(&comparison, styled, out),
        VerdictFormat::Markdown => text::markdown::write_comparison(&comparison, out),
        VerdictFormat::Github => github::write_comparison(
            &comparison,
            &crate::repository::for_comparison(&comparison, arguments),
            out,
        ),
    })?;
    if let Some(path) = &arguments.json {
        output::write(Some(path), |out, _| {
            serde_json::to_writer(&mut *out, &comparison)?;
            writeln!(out)
        })?;
    }
    if let Some(path) = &arguments.html {
        output::write(Some(path), |out, _| {
            html::write_comparison(&comparison, source.as_ref(), out)
        })?;
    }
    let least_failure = if arguments.strict { Verdict::Inconclusive } else { Verdict::Slower };
    Ok(if comparison.verdict >= least_failure { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn saved(path: &Path) -> Result<Vec<Sample>> {
    if !path.is_dir() {
        let sample = Sample::of_report(gate::read(path)?);
        return Ok(vec![sample.map_err(|why| Failure::new(format!("{}: {why}", path.display())))?]);
    }
    let samples = criterion::reports(path)?;
    if samples.is_empty() {
        return Err(Failure::new(format!(
            "{}: no benchmark below it has a pdbg.json.",
            path.display()
        )));
    }
    Ok(samples)
}

fn with_revision(revision: &str, arguments: &Compare) -> Result<Comparison> {
    signals::defer();
    let new = Build::plan(&arguments.rest)?;
    let checkout = Checkout::of(revision, &new.metadata.workspace_root)?;
    let base = new.in_copy(|path| checkout.twin_of(path), checkout.outer_settings())?;
    // pdbg's cost on one side alone would pass for a change.
    let enabled = base.route != Route::Absent && new.route != Route::Absent;
    let new = new.build("the work tree's program", enabled)?;
    let mut base = base.build(&format!("the program of {revision}"), enabled)?;
    // Both get the same input files, of which some may not be in git.
    base.directory.clone_from(&new.directory);
    in_turn(&base, &new, arguments)
}

fn in_turn(base: &Program, new: &Program, arguments: &Compare) -> Result<Comparison> {
    let progress = output::progress();
    // A first run may compile, or fill the page cache.
    progress.set_message("one run of each, to warm up");
    base.measure()?;
    new.measure()?;

    let (mut trial, mut order) = (Trial::new(arguments.threshold), Order::new(None));
    // A shell's command may do more than run the program that reports.
    let samples = |program| samples(program, arguments.base_rev.is_some());
    let began = Instant::now();
    for pairs in 1..=MOST_PAIRS {
        let so_far =
            trial.worst_ratio().map(|ratio| format!(", {:+.1}% so far", 100.0 * (ratio - 1.0)));
        progress.set_message(format!("pair {pairs}{}", so_far.unwrap_or_default()));
        let (of_base, of_new) = if order.base_first() {
            (samples(base)?, samples(new)?)
        } else {
            let of_new = samples(new)?;
            (samples(base)?, of_new)
        };
        trial.push(of_base, of_new).map_err(Failure::new)?;
        let is_late = match arguments.time_limit {
            Some(limit) => began.elapsed() >= limit,
            None => began.elapsed() >= USUAL_TIME_LIMIT && pairs >= 2 * LEAST_PAIRS,
        };
        if is_late || trial.verdict() != Verdict::Inconclusive {
            break;
        }
    }
    Ok(trial.conclude())
}

fn samples(program: &Program, is_direct: bool) -> Result<Vec<Sample>> {
    let finished = program.measure()?;
    // Criterion runs for as long as it likes, so the process's time says nothing.
    let home = finished.criterion_home();
    if home.is_dir() {
        return criterion::results(&home);
    }
    let wall = if is_direct { finished.own_wall() } else { finished.wall };
    Ok(vec![Sample::timed(wall.as_nanos() as f64, finished.report)])
}
