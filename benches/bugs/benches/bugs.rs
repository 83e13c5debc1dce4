//! Scores `cargo pdbg record` on public performance bugs, against the real gain of each one's fix.
//! The exit status is 1 if a target is missed.
//!
//! Its arguments choose the batches and programs whose names hold one of them. `RUNS` sets the
//! recorded runs of each, `MISSES=1` prints the reports that miss, and `CARGO_PDBG` names a command
//! to use in place of building one.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use bugs::{BATCHES, Bug, Variant};
use harness::{Finished, Pairs, Table, Verdicts};
use serde::Deserialize;

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
const DEFAULT_RUNS: usize = 3;
const TIMED_PAIRS: usize = 3;
const MIN_RIGHT_SHARE: f64 = 0.9;
const MIN_IN_RANGE_SHARE: f64 = 0.8;
/// A program whose fix gains this much must not be called healthy.
const MIN_UNHEALTHY_GAIN: f64 = 1.3;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Report {
    verdict: Option<String>,
    findings: Vec<Finding>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Finding {
    kind: String,
    function: Option<String>,
    file: Option<String>,
    line: Option<u32>,
    message: String,
    remedy: Option<String>,
    speedup: Option<f64>,
    speedup_range: Option<[f64; 2]>,
}

/// How many runs passed each test.
#[derive(Default)]
struct Score {
    runs: usize,
    cause: usize,
    line: usize,
    /// The line is right without its callers.
    headline: usize,
    advice: usize,
    all_three: usize,
    in_range: usize,
    wrongly_healthy: usize,
    fixed_healthy: usize,
}

struct Scorer {
    cargo_pdbg: PathBuf,
    runs: usize,
}

impl Report {
    /// A report from before there were verdicts called a run with no finding healthy.
    fn verdict(&self) -> &str {
        let implied = if self.findings.is_empty() { "healthy" } else { "findings" };
        self.verdict.as_deref().unwrap_or(implied)
    }

    fn summary(&self) -> String {
        self.findings.first().map_or_else(|| self.verdict().to_owned(), Finding::summary)
    }
}

impl Finding {
    fn has_cause(&self, bug: &Bug) -> bool {
        bug.kinds.iter().any(|kind| kind.name() == self.kind)
    }

    /// Whether the headline, or one of the callers that the evidence gives with their lines, is right.
    fn has_line(&self, bug: &Bug) -> bool {
        let is_caller = |name: &&str| self.message.contains(&format!(" from {name} ("));
        self.has_headline(bug) || bug.functions.iter().any(is_caller)
    }

    fn has_headline(&self, bug: &Bug) -> bool {
        // A report's path may start at the package, the workspace or the root.
        let own_file = bug.file.rsplit_once("src/").map_or(bug.file, |(_, path)| path);
        self.file.as_ref().is_some_and(|file| Path::new(file).ends_with(own_file))
            && self.function_name().is_some_and(|name| bug.functions.contains(&name.as_str()))
    }

    fn has_advice(&self, bug: &Bug) -> bool {
        let remedy = self.remedy.as_deref().unwrap_or_default().to_lowercase();
        let starts_word = |(at, _)| !remedy[..at].ends_with(char::is_alphabetic);
        bug.advice.iter().any(|word| remedy.match_indices(word).any(starts_word))
    }

    /// A finding with neither figure says that the run would be no shorter.
    fn range_holds(&self, gain: f64) -> bool {
        let no_gain = self.speedup.is_none().then_some([1.0; 2]);
        self.speedup_range.or(no_gain).is_some_and(|range| harness::range_holds(range, gain))
    }

    /// The last segment of the function's path, apart from closures and generic arguments.
    fn function_name(&self) -> Option<String> {
        let mut depth = 0;
        let is_outside_brackets = |letter: &char| {
            depth += i32::from(matches!(letter, '<' | '{'));
            let is_outside = depth <= 0;
            depth -= i32::from(matches!(letter, '>' | '}'));
            is_outside
        };
        let path = self.function.as_ref()?.replace("->", "");
        let path: String = path.chars().filter(is_outside_brackets).collect();
        path.rsplit("::").find(|segment| !segment.is_empty()).map(str::to_owned)
    }

    fn summary(&self) -> String {
        let function = self.function_name().unwrap_or_else(|| "-".to_owned());
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let gain = match (self.speedup_range, self.speedup) {
            (Some([low, high]), _) => format!(", {low:.1} to {high:.1}x"),
            (None, Some(speedup)) => format!(", {speedup:.1}x"),
            (None, None) => String::new(),
        };
        format!("{} `{function}`{line}{gain}", self.kind)
    }
}

impl Score {
    /// The score of one run of each variant.
    fn of(bug: &Bug, gain: f64, flawed: &Report, fixed: &Report) -> Self {
        let first = flawed.findings.first();
        let [cause, line, advice] = [Finding::has_cause, Finding::has_line, Finding::has_advice]
            .map(|test| first.is_some_and(|first| test(first, bug)));
        Self {
            runs: 1,
            cause: cause.into(),
            line: line.into(),
            headline: first.is_some_and(|first| first.has_headline(bug)).into(),
            advice: advice.into(),
            all_three: (cause && line && advice).into(),
            in_range: first.is_some_and(|first| first.range_holds(gain)).into(),
            wrongly_healthy: (flawed.verdict() == "healthy" && gain >= MIN_UNHEALTHY_GAIN).into(),
            fixed_healthy: (fixed.verdict() == "healthy").into(),
        }
    }

    fn add(&mut self, other: &Self) {
        self.runs += other.runs;
        self.cause += other.cause;
        self.line += other.line;
        self.headline += other.headline;
        self.advice += other.advice;
        self.all_three += other.all_three;
        self.in_range += other.in_range;
        self.wrongly_healthy += other.wrongly_healthy;
        self.fixed_healthy += other.fixed_healthy;
    }

    fn print_totals(&self, verdicts: &mut Verdicts) {
        let Self { runs, cause, line, headline, advice, wrongly_healthy, fixed_healthy, .. } =
            *self;
        println!(
            "Of {runs} runs, the cause is right in {cause}, the line in {line} (the headline's \
             own in {headline}), and the advice in {advice}."
        );
        for (what, passes, least) in [
            ("All three are right", self.all_three, MIN_RIGHT_SHARE),
            ("The range holds the real gain", self.in_range, MIN_IN_RANGE_SHARE),
        ] {
            let share = passes as f64 / runs as f64;
            let verdict = verdicts.judge(share >= least);
            let [share, least] = [share, least].map(|share| 100.0 * share);
            println!("{what} in {passes} ({share:.0}%). The target is {least:.0}%: {verdict}.");
        }
        let verdict = verdicts.judge(wrongly_healthy == 0);
        println!(
            "A slow program is called healthy in {wrongly_healthy}. The target is none: {verdict}."
        );
        println!("A fixed program is called healthy in {fixed_healthy}.");
    }
}

impl Scorer {
    /// The report of one run, and its text.
    fn record(&self, program: &Path, bug: &Bug, variant: Variant) -> (Report, String) {
        let mut command = harness::command(&self.cargo_pdbg);
        command.args(["record", "--"]).arg(program);
        let (finished, report) =
            harness::run_recorded(&mut with_arguments(command, bug, variant), SCRATCH);
        (report.expect("`record` writes a report"), finished.stderr)
    }

    /// Scores one program, and adds its row to `table`.
    fn trial(&self, program: &Path, bug: &Bug, table: &mut Table<10>) -> Score {
        let gain = real_gain(program, bug);
        let (mut score, mut shown, mut fixed_verdicts) = (Score::default(), None, Vec::new());
        for _ in 0..self.runs {
            let (flawed, text) = self.record(program, bug, Variant::Flawed);
            let (fixed, _) = self.record(program, bug, Variant::Fixed);
            let run = Score::of(bug, gain, &flawed, &fixed);
            let is_miss = run.all_three == 0 || run.in_range == 0;
            if is_miss && env::var_os("MISSES").is_some() {
                println!("\n`{}`, whose fix gains {gain:.2}x:\n\n```\n{text}```", bug.name);
            }
            if is_miss || shown.is_none() {
                shown = Some(flawed.summary());
            }
            fixed_verdicts
                .push(fixed.findings.first().map_or(fixed.verdict(), |it| &it.kind).to_owned());
            score.add(&run);
        }
        fixed_verdicts.sort();
        fixed_verdicts.dedup();
        let [cause, line, advice, in_range, healthy] =
            [score.cause, score.line, score.advice, score.in_range, score.wrongly_healthy]
                .map(|count| format!("{count} of {}", score.runs));
        table.row([
            bug.name,
            bug.source.unwrap_or("none"),
            &format!("{gain:.2}x"),
            &cause,
            &line,
            &advice,
            &in_range,
            &healthy,
            &shown.unwrap_or_default(),
            &fixed_verdicts.join(", "),
        ]);
        score
    }
}

fn with_arguments(mut command: Command, bug: &Bug, variant: Variant) -> Command {
    // The system's own directory may be in memory, where files behave differently.
    command.env("TMPDIR", SCRATCH).arg(bug.name).args((variant == Variant::Fixed).then_some("fix"));
    command
}

/// How many times faster the fixed variant is, without pdbg.
fn real_gain(program: &Path, bug: &Bug) -> f64 {
    let mut commands = [Variant::Flawed, Variant::Fixed]
        .map(|variant| with_arguments(harness::command(program), bug, variant));
    // These runs also warm the caches.
    let [flawed, fixed] = commands.each_mut().map(harness::run);
    let checksums = [&flawed, &fixed].map(|finished| finished.stderr.lines().nth_back(1));
    assert_eq!(checksums[0], checksums[1], "the fix of {} changes its results", bug.name);
    Pairs::run(commands, TIMED_PAIRS, seconds).ratio_quartiles()[1]
}

fn seconds(finished: &Finished) -> f64 {
    let last_line = finished.stderr.lines().next_back();
    last_line.and_then(|line| line.parse().ok()).expect("a program prints its seconds last")
}

/// With line tables.
fn build_program(binary: &str) -> PathBuf {
    harness::build_variant(env!("CARGO_MANIFEST_PATH"), binary, "profiled", "", SCRATCH)
}

fn build_cargo_pdbg() -> PathBuf {
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/../../cargo-pdbg/Cargo.toml");
    harness::build(manifest, "cargo-pdbg", "release", &[], &Path::new(SCRATCH).join("command"))
}

fn main() -> ExitCode {
    let scorer = Scorer {
        cargo_pdbg: env::var_os("CARGO_PDBG").map_or_else(build_cargo_pdbg, PathBuf::from),
        runs: env::var("RUNS").map_or(DEFAULT_RUNS, |runs| runs.parse().expect("a count")),
    };
    let (mut programs, mut verdicts) = (HashMap::new(), Verdicts::default());
    for batch in BATCHES {
        let mut total = Score::default();
        let mut table = Table::new([
            "Program",
            "Source",
            "Real gain",
            "Cause",
            "Line",
            "Advice",
            "Range",
            "Healthy",
            "First finding (of a miss, if any)",
            "Fixed",
        ]);
        let is_chosen = |bug: &&Bug| harness::is_chosen(batch.name) || harness::is_chosen(bug.name);
        for bug in batch.bugs.iter().filter(is_chosen) {
            let program = programs.entry(bug.binary).or_insert_with(|| build_program(bug.binary));
            total.add(&scorer.trial(program, bug, &mut table));
        }
        if total.runs > 0 {
            println!("\n## {}\n{table}", batch.name);
            total.print_totals(&mut verdicts);
        }
    }
    verdicts.exit_code()
}
