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
        let target = Path::new(SCRATCH).parent().expect("it lies in the target directory");
        let (manifest, features) = (env!("CARGO_MANIFEST_PATH"), ["--features", "pdbg/enabled"]);
        let enabled = harness::build(manifest, "program", "profiled", &features, target);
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

/// The seconds that two commands took, in pairs of neighbouring runs.
pub struct Pairs(Vec<[f64; 2]>);

impl Pairs {
    /// Runs them in turn, so that both meet the same noise. Which goes first alternates.
    pub fn run(mut commands: [Command; 2], count: usize) -> Self {
        let pair = |index: usize| {
            let mut times = [0.0; 2];
            for side in [index % 2, 1 - index % 2] {
                times[side] = seconds(&harness::run(&mut commands[side]));
            }
            times
        };
        Self((0..count).map(pair).collect())
    }

    /// The median time of each command.
    pub fn medians(&self) -> [f64; 2] {
        [0, 1].map(|side| {
            let times: Vec<f64> = self.0.iter().map(|pair| pair[side]).collect();
            harness::median(&times).expect("a pair has run")
        })
    }

    /// The lower quartile, median and upper quartile of the first's time over the second's.
    pub fn ratio_quartiles(&self) -> [f64; 3] {
        let ratios: Vec<f64> = self.0.iter().map(|[first, second]| first / second).collect();
        [0.25, 0.5, 0.75].map(|share| harness::quantile(&ratios, share).expect("a pair has run"))
    }
}

fn seconds(finished: &Finished) -> f64 {
    let seconds = finished.stdout.lines().last().and_then(|line| line.parse().ok());
    seconds.expect("a program ends by printing its time")
}
