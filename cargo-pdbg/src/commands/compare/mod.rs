//! `cargo pdbg compare`: gets samples of base and new, from files or by running both in turn.

mod saved;

use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use pdbg_report::Report;

use super::{annotation_paths, page};
use crate::arguments::{Compare, VerdictFormat};
use crate::cargo::BuildPlan;
use crate::failure::{Failure, Result};
use crate::gate::{Comparison, PairOrder, PendingComparison, TimeLimit, Verdict, WorkloadSample};
use crate::program::{FinishedRun, Program};
use crate::record::Library;
use crate::{base, criterion, output, render, signals};

/// How many pairs of profiles explain a change. Fewer would say little of their noise.
const PROFILED_PAIRS: usize = 3;

pub fn compare(arguments: &Compare) -> Result<ExitCode> {
    // Before the runs, which a mistake here would waste.
    let source =
        if arguments.html.is_some() { page::source(&arguments.source, None)? } else { None };
    let (comparison, sides) = match arguments {
        Compare { base_cmd: Some(base), new_cmd: Some(new), .. } => {
            signals::defer();
            let programs = [Program::shell(base)?, Program::shell(new)?];
            let sides = [base, new].map(|line| line.to_string());
            (run_pairs(programs, TimeSource::Process, arguments)?.conclude(), sides)
        }
        Compare { base_rev: Some(revision), .. } => {
            (with_revision(revision, arguments)?, [revision.clone(), "the work tree".to_owned()])
        }
        Compare { rest, .. } if rest.len() == 2 => {
            let paths: [&Path; 2] = [rest[0].as_ref(), rest[1].as_ref()];
            (saved::compare(paths, arguments.threshold)?, paths.map(|it| it.display().to_string()))
        }
        _ => {
            return Err(Failure::new(
                "compare needs two reports, or --base-cmd and --new-cmd, or --base-rev.",
            ));
        }
    };
    output::write(None, |out, styled| match arguments.format {
        VerdictFormat::Text => render::text(&comparison, styled, out),
        VerdictFormat::Markdown => render::markdown(&comparison, out),
        VerdictFormat::Github => render::github(
            &comparison,
            &annotation_paths::for_comparison(&comparison, arguments),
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
            render::html(&comparison, &sides, source.as_ref(), out)
        })?;
    }
    let fails = comparison.fails || arguments.strict && comparison.verdict != Verdict::Pass;
    Ok(if fails { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Where a run's time comes from.
#[derive(Clone, Copy, PartialEq)]
enum TimeSource {
    /// A shell's command may do more than run the program that reports.
    Process,
    /// The report's own time, which leaves out its making.
    Report,
    /// Criterion runs for as long as it likes, so only its own measurement says anything.
    Criterion,
}

impl TimeSource {
    fn samples(self, program: &Program) -> Result<Vec<WorkloadSample>> {
        let finished = program.measure()?;
        let wall = match self {
            Self::Process => finished.wall,
            Self::Report => finished.own_wall(),
            Self::Criterion => {
                let times = finished.criterion_home().map(|home| criterion::times(&home));
                return times.transpose()?.filter(|times| !times.is_empty()).ok_or_else(|| {
                    Failure::new(format!(
                        "criterion measured no benchmark in {}. Its filter may match none, or its results may go elsewhere than CRITERION_HOME.",
                        program.title
                    ))
                });
            }
        };
        Ok(vec![WorkloadSample::timed(wall.as_nanos() as f64, finished.report)])
    }
}

fn with_revision(revision: &str, arguments: &Compare) -> Result<Comparison> {
    signals::defer();
    let new = BuildPlan::from_words(&arguments.rest)?;
    let sides = base::build_sides(revision, &new)?;
    let programs = [sides.base.clone(), sides.new.clone()];
    let is_criterion = new.is_bench() && programs.iter().any(criterion::is_linked_in);
    let timing = if is_criterion { TimeSource::Criterion } else { TimeSource::Report };
    let mut trial = run_pairs(programs, timing, arguments)?;
    sides.notes.iter().for_each(|note| trial.note(note.clone()));
    Ok(trial.conclude())
}

/// Runs each once, since a first run may compile or fill the page cache. This also shows how they are
/// to be run and timed.
fn warm_up(programs: [Program; 2], timing: TimeSource) -> Result<([Program; 2], TimeSource)> {
    let run = |programs: &[Program; 2]| -> Result<Vec<FinishedRun>> {
        programs.iter().map(|program| criterion::measuring(program).measure()).collect()
    };
    if timing == TimeSource::Criterion {
        // An old criterion, or a `main` with options of its own, may refuse these.
        let brief = programs.each_ref().map(criterion::with_short_run);
        if run(&brief).is_ok() {
            return Ok((brief, timing));
        }
    }
    let has_criterion = run(&programs)?.iter().any(|run| run.criterion_home().is_some());
    Ok((programs, if has_criterion { TimeSource::Criterion } else { timing }))
}

/// What `run` gives for base and for new, which are run in the next order.
fn run_pair<T>(
    [base, new]: &[Program; 2],
    order: &mut PairOrder,
    run: impl Fn(&Program) -> Result<T>,
) -> Result<(T, T)> {
    if order.base_first() {
        return Ok((run(base)?, run(new)?));
    }
    let of_new = run(new)?;
    Ok((run(base)?, of_new))
}

fn run_pairs(
    programs: [Program; 2],
    timing: TimeSource,
    arguments: &Compare,
) -> Result<PendingComparison> {
    let progress = output::progress();
    progress.set_message("one run of each, to warm up");
    let (programs, timing) = warm_up(programs, timing)?;
    let timed = programs.each_ref().map(|program| match timing {
        TimeSource::Criterion => criterion::measuring(program).with_variable("PDBG", "off"),
        _ => program.clone(),
    });

    let (mut trial, mut order) =
        (PendingComparison::new(arguments.threshold), PairOrder::new(None));
    let (began, limit) = (Instant::now(), TimeLimit(arguments.time_limit));
    let mut verdict = Verdict::Inconclusive;
    progress.set_message("pair 1");
    for pairs in 1.. {
        let (base, new) = run_pair(&timed, &mut order, |program| timing.samples(program))?;
        trial.push(base, new).map_err(Failure::new)?;
        let judged = trial.judgements();
        verdict = judged.iter().map(|it| it.verdict).max().unwrap_or(verdict);
        let is_in_doubt = judged.iter().any(|it| it.is_in_doubt);
        if verdict != Verdict::Inconclusive || limit.is_reached(began.elapsed(), pairs, is_in_doubt)
        {
            break;
        }
        let worst = judged.iter().map(|it| it.ratio).fold(0.0, f64::max);
        progress.set_message(format!("pair {}, {:+.1}% so far", pairs + 1, 100.0 * (worst - 1.0)));
    }

    if verdict == Verdict::Pass {
        return Ok(trial);
    }
    progress.set_message("profiling, to say why");
    let has_time = || arguments.time_limit.is_none_or(|limit| began.elapsed() < limit);
    if timing == TimeSource::Criterion {
        let profiled = programs.each_ref().map(criterion::profiling);
        let reports = |program: &Program| {
            let finished = program.measure()?;
            finished.criterion_home().map_or(Ok(Vec::new()), |home| criterion::reports(&home))
        };
        if !explain(&mut trial, || run_pair(&profiled, &mut order, reports), has_time)? {
            trial.note(
                "No benchmark has a pdbg report on both sides, so only their times were compared."
                    .to_owned(),
            );
        }
    } else if trial.lacks_all_reports() && has_time() {
        let recorded = Library::install().and_then(|library| {
            let reports = |program: &Program| Ok(Vec::from_iter(program.record(&library)?));
            explain(&mut trial, || run_pair(&programs, &mut order, reports), has_time)
        });
        signals::check()?;
        // The verdict rests on the plain runs, and stands.
        if let Err(failure) = recorded {
            trial.note(format!("The programs could not be recorded: {}", failure.message));
        }
    }
    Ok(trial)
}

/// Adds pairs of profiles to `trial`, and gives whether they had reports to compare.
fn explain(
    trial: &mut PendingComparison,
    mut profile: impl FnMut() -> Result<(Vec<Report>, Vec<Report>)>,
    has_time: impl Fn() -> bool,
) -> Result<bool> {
    for _ in 0..PROFILED_PAIRS {
        let (base, new) = profile()?;
        if !trial.explain(base, new) {
            return Ok(false);
        }
        if !has_time() {
            break;
        }
    }
    Ok(true)
}
