//! `cargo pdbg scale`: runs a program at several thread counts.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::process::ExitCode;

use pdbg_report::text::{self, Detail};
use pdbg_report::{html, json};

use super::page;
use crate::arguments::Scale;
use crate::cargo::BuildPlan;
use crate::environment::is_set_to;
use crate::failure::{Failure, Result};
use crate::gate::{self, TimedRun};
use crate::program::Program;
use crate::record::Library;
use crate::{output, signals};

pub fn scale(arguments: &Scale) -> Result<ExitCode> {
    let mut counts = if arguments.threads.is_empty() {
        default_thread_counts()
    } else {
        arguments.threads.clone()
    };
    counts.sort_unstable();
    counts.dedup();
    if counts.len() < 2 {
        return Err(Failure::new("--threads needs two counts or more, such as 1,2,4."));
    }
    let source =
        if arguments.html.is_some() { page::source(&arguments.source, None)? } else { None };
    signals::defer();
    let program = match &arguments.cmd {
        Some(line) => Program::shell(line)?,
        None => BuildPlan::from_words(&arguments.rest)?.build("the program", true)?.program,
    };

    let progress = output::progress();
    let mut runs = BTreeMap::<u32, Vec<TimedRun>>::new();
    let rounds = |purpose: &str, run: &mut dyn FnMut(u32, usize, Program) -> Result<()>| {
        // Round by round, so that a drift in the machine's speed falls on every count alike.
        for round in 1..=arguments.runs {
            for &threads in &counts {
                let of = arguments.runs;
                progress
                    .set_message(format!("{purpose}round {round} of {of}, {threads} thread(s)"));
                run(threads, round as usize - 1, with_threads(&program, threads))?;
            }
        }
        Ok(())
    };
    rounds("", &mut |threads, _, program| {
        let finished = program.measure()?;
        let wall_ns = finished.own_wall().as_nanos() as u64;
        runs.entry(threads).or_default().push(TimedRun { wall_ns, report: finished.report });
        Ok(())
    })?;
    let is_off = is_set_to("PDBG", "off");
    let mut why_unexplained = is_off.then(|| "PDBG=off is set.".to_owned());
    if !is_off && runs.values().flatten().all(|run| run.report.is_none()) {
        let recorded = Library::install().and_then(|library| {
            rounds("recording, ", &mut |threads, round, program| {
                runs.entry(threads).or_default()[round].report = program.record(&library)?;
                Ok(())
            })
        });
        signals::check()?;
        why_unexplained = recorded.err().map(|failure| failure.message);
        runs.values_mut().for_each(|runs| pair_by_length(runs));
    }
    drop(progress);

    let report = gate::scale(runs, cores());
    output::write(None, |out, styled| text::write(&report, Detail::Summary, styled, out))?;
    if let Some(why) = why_unexplained {
        output::remark(&format!("pdbg: no report: {why}"));
    }
    if let Some(path) = &arguments.html {
        output::write(Some(path), |out, _| html::write(&report, source.as_ref(), out))?;
    }
    match &arguments.output {
        Some(_) if !report.recorded => {
            return Err(Failure::new("there is no report for --output."));
        }
        Some(path) => output::write(Some(path), |out, _| json::write(&report, out))?,
        None => {}
    }
    Ok(ExitCode::SUCCESS)
}

/// The times and the reports come from different runs. This gives the median time the median report.
fn pair_by_length(runs: &mut [TimedRun]) {
    let mut reports: Vec<_> = runs.iter_mut().map(|run| run.report.take()).collect();
    reports.sort_by_key(|report| report.as_ref().map(|report| report.wall_ns));
    runs.sort_by_key(|run| run.wall_ns);
    runs.iter_mut().zip(reports).for_each(|(run, report)| run.report = report);
}

fn cores() -> u32 {
    std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32)
}

fn default_thread_counts() -> Vec<u32> {
    let cores = cores().max(2);
    (0..=cores.ilog2()).map(|power| 1 << power).chain([cores]).collect()
}

fn with_threads(program: &Program, threads: u32) -> Program {
    let count = threads.to_string();
    let fill = |word: &OsString| {
        word.to_str().map_or(word.clone(), |word| word.replace("{threads}", &count).into())
    };
    Program {
        title: format!("{}, at {threads} thread(s),", program.title),
        arguments: program.arguments.iter().map(fill).collect(),
        ..program.with_variable("RAYON_NUM_THREADS", &count)
    }
}
