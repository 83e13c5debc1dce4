//! Scores `cargo pdbg record` on the same programs, built without pdbg: they have no probes, and
//! std's own locks. The exit status is 1 if a target is missed.
//!
//! Its arguments choose the programs whose names hold one of them. `RUNS` sets the runs of each, and
//! `MISSES=1` prints the reports that miss.

use std::env;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use accuracy::healthy;
use accuracy::last_segment;
use accuracy::planted::{self, Culprit, Planted};
use harness::{Table, Verdicts};
use pdbg::Report;
use pdbg::report::FindingKind::{InappropriateSync, TransactionConflict, UnnecessarySync};
use pdbg::report::Verdict;

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
const DEFAULT_RUNS: usize = 5;
const LEAST_RIGHT: f64 = 0.9;
const LEAST_CLEAN: f64 = 0.98;
const FIRST_CALLERS_SHARE: f64 = 0.7;
const MOST_SHARE_ERROR: f64 = 0.03;
const LEAST_SOLE_CALLER: f64 = 0.95;

struct Recorder {
    command: PathBuf,
    program: PathBuf,
    runs: usize,
}

/// The runs that passed, and all runs.
#[derive(Default)]
struct Score(usize, usize);

/// With line tables, and without pdbg.
fn build_plain(bin: &str) -> PathBuf {
    harness::build_variant(env!("CARGO_MANIFEST_PATH"), bin, "profiled", "", SCRATCH)
}

impl Recorder {
    /// The report of one run, and its text.
    fn record(&self, program: &Path, arguments: &[&str]) -> (Report, String) {
        let mut command = harness::command(&self.command);
        command.args(["record", "--"]).arg(program).args(arguments);
        let (finished, report) = harness::run_recorded(&mut command, SCRATCH);
        (report.expect("`record` writes a report"), finished.stderr)
    }

    /// How far the share of one of two callers of a function is from the truth, in each run.
    fn share_errors(&self, micros: &str) -> Vec<f64> {
        let program = build_plain("callers");
        let error = |_| {
            let functions = self.record(&program, &[micros]).0.functions;
            let time = |name| {
                let row = functions.iter().find(|row| last_segment(&row.name) == name);
                row.map_or(0.0, |row| row.total.total_ns() as f64)
            };
            (time("first") / time("shared") - FIRST_CALLERS_SHARE).abs()
        };
        (0..self.runs).map(error).collect()
    }

    /// Adds the runs of one program to `score`, and describes them.
    fn trial(
        &self,
        arguments: &[&str],
        score: &mut Score,
        test: impl Fn(&Report) -> bool,
    ) -> String {
        let (mut passes, mut instead) = (0, String::new());
        for _ in 0..self.runs {
            let (report, text) = self.record(&self.program, arguments);
            if test(&report) {
                passes += 1;
                continue;
            }
            let verdict = format!(" ({})", report.verdict.map_or("none", Verdict::name));
            instead = report.findings.first().map_or(verdict, |first| {
                let function = first.function.as_deref().map_or("-", last_segment);
                format!(" ({} `{function}`)", first.kind.name())
            });
            if env::var_os("MISSES").is_some() {
                println!("\n`{}`:\n\n```\n{}```", arguments.join(" "), text);
            }
        }
        *score = Score(score.0 + passes, score.1 + self.runs);
        format!("{passes} of {}{instead}", self.runs)
    }
}

/// The function that holds the planted cause. A statement's probe has its function's name first.
fn planted_function(planted: &Planted) -> &'static str {
    let (Culprit::Probe(name) | Culprit::Function(name)) = planted.culprit;
    name.split('/').next().unwrap_or(name)
}

/// Whether the `named` function is the `planted` one, or a helper that only that one calls. No caller
/// then tells the loss from other work, and a finding has the innermost function.
fn is_right(named: &str, planted: &str, report: &Report) -> bool {
    let (mut path, mut all, mut below) = (Vec::new(), 0, 0);
    for node in &report.stacks.nodes {
        path.truncate(node.depth as usize);
        path.push(report.stacks.frames[node.frame as usize].name.as_str());
        if let Some((own, position)) = node.own.zip(path.iter().position(|name| *name == named)) {
            let is_planted = |name: &&str| name.split("::").any(|segment| segment == planted);
            all += own.total_ns();
            below += if path[..position].iter().any(is_planted) { own.total_ns() } else { 0 };
        }
    }
    last_segment(named) == planted || below as f64 > LEAST_SOLE_CALLER * all as f64
}

fn main() -> ExitCode {
    let scratch = Path::new(SCRATCH);
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/../../cargo-pdbg/Cargo.toml");
    let recorder = Recorder {
        command: harness::build(manifest, "cargo-pdbg", "release", &[], &scratch.join("command")),
        program: build_plain("program"),
        runs: env::var("RUNS").map_or(DEFAULT_RUNS, |runs| runs.parse().expect("a count")),
    };
    let (mut right, mut clean) = (Score::default(), Score::default());
    let is_clean = |report: &Report| report.verdict == Some(Verdict::Healthy);
    let mut table = Table::new(["Program", "Planted", "Right", "Clean"]);
    // These rules rest on what only wrappers, probes or transactions record.
    let needs_edits = [UnnecessarySync, InappropriateSync, TransactionConflict];
    for planted in planted::programs()
        .filter(|it| harness::is_chosen(it.name) && !needs_edits.contains(&it.kind))
    {
        let function = planted_function(planted);
        let found = recorder.trial(&[planted.name], &mut right, |report| {
            report.findings.first().is_some_and(|first| {
                first.kind == planted.kind
                    && first
                        .function
                        .as_deref()
                        .is_some_and(|named| is_right(named, function, report))
            })
        });
        let fixed = recorder.trial(&[planted.name, "fixed"], &mut clean, is_clean);
        table.row([planted.name, &format!("{} `{function}`", planted.kind.name()), &found, &fixed]);
    }
    for program in healthy::PROGRAMS.iter().chain(planted::LOOKALIKES) {
        if harness::is_chosen(program.name) {
            table.row([
                program.name,
                "-",
                "-",
                &recorder.trial(&[program.name], &mut clean, is_clean),
            ]);
        }
    }
    println!("{table}");
    let mut verdicts = Verdicts::default();
    for (what, Score(passes, runs), least) in [
        ("The first finding has the planted kind and function", right, LEAST_RIGHT),
        ("Healthy and fixed programs are called healthy", clean, LEAST_CLEAN),
    ] {
        let verdict = verdicts.judge(passes as f64 >= least * runs as f64);
        println!(
            "{what} in {passes} of {runs} runs. The target is {:.0}%: {verdict}.",
            100.0 * least
        );
    }
    for micros in ["10", "1000", "100000"].into_iter().filter(|_| harness::is_chosen("callers")) {
        let errors = recorder.share_errors(micros);
        let (usual, worst) =
            (harness::median(&errors).unwrap_or(f64::NAN), errors.into_iter().fold(0.0, f64::max));
        let verdict = verdicts.judge(worst <= MOST_SHARE_ERROR);
        let [usual, worst] = [usual, worst].map(|error| 100.0 * error);
        println!(
            "With rounds of {micros} µs, a caller's share is off by {usual:.1} points, and {worst:.1} at worst: {verdict}."
        );
    }
    verdicts.exit_code()
}
