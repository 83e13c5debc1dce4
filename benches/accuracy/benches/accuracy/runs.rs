//! Runs the programs, with pdbg enabled for their reports and disabled for their true times.

use std::path::{Path, PathBuf};
use std::process::Command;

use harness::Finished;
use pdbg::Report;

use crate::options::{Options, Show};
use crate::rates::Trial;

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// The same programs, built both ways.
pub struct Builds {
    enabled: PathBuf,
    disabled: PathBuf,
}

impl Builds {
    /// Makes the enabled build. The disabled one is cargo's own, since the benchmark shares the
    /// programs' library and must not be recorded itself.
    pub fn new() -> Self {
        assert!(!pdbg::snapshot().recorded, "pdbg must be off here: select only `-p accuracy`");
        let enabled = harness::build_enabled(env!("CARGO_MANIFEST_PATH"), "program", SCRATCH);
        Self { enabled, disabled: env!("CARGO_BIN_EXE_program").into() }
    }

    /// The report of an enabled run, and its text.
    pub fn report(&self, arguments: &[&str]) -> (Report, String) {
        let mut command = self.enabled(arguments);
        let (finished, report) = harness::run_recorded(command.env("PDBG_REPORT", "full"), SCRATCH);
        (report.unwrap_or_else(|| panic!("{command:?} wrote no report")), finished.stderr)
    }

    /// Enabled runs, sorted by whether their reports pass `test`.
    pub fn trial(
        &self,
        arguments: &[&str],
        options: &Options,
        test: impl Fn(&Report) -> bool,
    ) -> Trial {
        let mut trial = Trial { passed: Vec::new(), failed: Vec::new() };
        for run in 1..=options.runs {
            let (report, text) = self.report(arguments);
            let passes = test(&report);
            if options.show == Show::All || (options.show == Show::Misses && !passes) {
                println!("\n`{}`, run {run}:\n\n```\n{text}```", arguments.join(" "));
            }
            if passes { &mut trial.passed } else { &mut trial.failed }.push(report);
        }
        trial
    }

    pub fn enabled(&self, arguments: &[&str]) -> Command {
        command(&self.enabled, arguments)
    }

    pub fn disabled(&self, arguments: &[&str]) -> Command {
        command(&self.disabled, arguments)
    }
}

fn command(program: &Path, arguments: &[&str]) -> Command {
    let mut command = harness::command(program);
    command.args(arguments);
    command
}

/// The time that a program took by its own clock.
pub fn seconds(finished: &Finished) -> f64 {
    let seconds = finished.stdout.lines().last().and_then(|line| line.parse().ok());
    seconds.expect("a program ends by printing its time")
}
