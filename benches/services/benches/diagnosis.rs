//! Scores pdbg's first finding on slow async programs, against what each one's fix really gains.
//! The exit status is 1 if a target is missed.
//!
//! Its arguments choose the batches and programs whose names hold one of them. `RUNS` sets the
//! recorded runs of each, and `MISSES=1` prints the reports that miss.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use harness::{Table, Verdicts, median};
use serde::Deserialize;
use services::{BATCHES, Program, Variant};

const MANIFEST: &str = env!("CARGO_MANIFEST_PATH");
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
const DEFAULT_RUNS: usize = 3;
const TIMED_PAIRS: usize = 3;
/// How many times larger or smaller than a predicted p99 the real one may be.
const MAX_P99_FACTOR: f64 = 2.0;
const MIN_PREDICTED_SHARE: f64 = 0.8;
const MIN_TAIL_SHARE: f64 = 0.7;

#[derive(Deserialize)]
struct Report {
    findings: Vec<Finding>,
    requests: Vec<Request>,
}

#[derive(Deserialize)]
struct Finding {
    kind: String,
    probe: String,
    file: String,
    line: usize,
    speedup: Option<f64>,
    speedup_range: Option<[f64; 2]>,
    p99_ns: Option<[f64; 2]>,
}

#[derive(Deserialize)]
struct Request {
    tail: Vec<LatencyTerm>,
}

#[derive(Deserialize)]
struct LatencyTerm {
    probe: String,
    ns: f64,
}

/// What a program's fix does, by the program's own clock and without pdbg.
struct RealEffect {
    gain: f64,
    /// Before and after, if it has requests.
    p99_ns: Option<[f64; 2]>,
}

/// How many runs of flawed programs passed each test.
#[derive(Default)]
struct Score {
    runs: usize,
    kind: usize,
    place: usize,
    prediction: usize,
    fixed_clean: usize,
}

/// The results of one batch.
struct Results {
    table: Table<11>,
    total: Score,
    /// The median for each planted cause that delays requests.
    tail_shares: Vec<f64>,
    /// Whether each run of a healthy program had no finding.
    healthy_runs: Vec<bool>,
}

struct Scorer {
    disabled: PathBuf,
    enabled: PathBuf,
    runs: usize,
}

/// The function that a probe is on or in, without its path.
fn probed_function(probe: &str) -> &str {
    let function = probe.split_once('/').map_or(probe, |(function, _)| function);
    function.rsplit_once("::").map_or(function, |(_, name)| name)
}

/// The last function that begins at or before `line` of `source`, if that line is inside it.
fn enclosing_function(source: &str, line: usize) -> Option<&str> {
    let lines: Vec<&str> = source.lines().take(line).collect();
    let (own, earlier) = lines.split_last()?;
    // In formatted code, only the end of an item is a brace with no indentation.
    let within = earlier.iter().rev().take_while(|text| **text != "}");
    let mut starts = [own].into_iter().chain(within);
    let signature =
        starts.find_map(|text| text.trim_start_matches("async ").strip_prefix("fn "))?;
    signature.split(['(', '<']).next()
}

fn p99_change(p99_ns: [f64; 2]) -> String {
    let [before, after] = p99_ns.map(|nanos| nanos / 1e6);
    format!("{before:.1} to {after:.1} ms")
}

impl Report {
    /// The share of the tails' explanations that is charged to the program's cause.
    fn tail_share(&self, program: &Program) -> f64 {
        let terms = || self.requests.iter().flat_map(|request| &request.tail);
        let causes =
            terms().filter(|term| program.functions.contains(&probed_function(&term.probe)));
        let total: f64 = terms().map(|term| term.ns).sum();
        causes.fold(0.0, |sum, term| sum + term.ns) / total.max(1.0)
    }

    fn summary(&self) -> String {
        self.findings.first().map_or_else(|| "none".to_owned(), Finding::summary)
    }
}

impl Finding {
    /// Whether its probe or its line is in an expected function.
    fn has_place(&self, program: &Program) -> bool {
        let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        let source = fs::read_to_string(workspace.join(program.file)).expect("its source exists");
        // A report's path may start at the package, the workspace or the root.
        let own_file = program.file.rsplit_once("src/").map_or(program.file, |(_, path)| path);
        let at_line = enclosing_function(&source, self.line)
            .filter(|_| Path::new(&self.file).ends_with(own_file));
        let mut named = at_line.into_iter().chain([probed_function(&self.probe)]);
        named.any(|function| program.functions.contains(&function))
    }

    fn predicts(&self, real: &RealEffect) -> bool {
        if let (Some([_, predicted]), Some([_, fixed])) = (self.p99_ns, real.p99_ns) {
            return (1.0 / MAX_P99_FACTOR..=MAX_P99_FACTOR).contains(&(fixed / predicted));
        }
        // A finding with neither figure says that the run would be no shorter.
        let no_gain = self.speedup.is_none().then_some([1.0; 2]);
        let holds_gain =
            self.speedup_range.or(no_gain).is_some_and(|it| harness::range_holds(it, real.gain));
        // Under open-loop load no fix shortens the run, so that claim alone predicts nothing.
        holds_gain && (self.speedup.is_some() || real.p99_ns.is_none())
    }

    fn summary(&self) -> String {
        let gain = self.speedup_range.map(|[low, high]| format!(", {low:.1} to {high:.1}x"));
        let p99 = self.p99_ns.map(|p99_ns| format!(", p99 {}", p99_change(p99_ns)));
        let [gain, p99] = [gain, p99].map(Option::unwrap_or_default);
        format!("{} `{}`:{}{gain}{p99}", self.kind, probed_function(&self.probe), self.line)
    }
}

impl Score {
    /// The score of one run of each variant.
    fn of(program: &Program, real: &RealEffect, flawed: &Report, fixed: &Report) -> Self {
        let first = flawed.findings.first();
        Self {
            runs: 1,
            kind: first.is_some_and(|it| program.kinds.contains(&it.kind.as_str())).into(),
            place: first.is_some_and(|it| it.has_place(program)).into(),
            prediction: first.is_some_and(|it| it.predicts(real)).into(),
            fixed_clean: fixed.findings.is_empty().into(),
        }
    }

    fn passes(&self) -> [usize; 4] {
        [self.kind, self.place, self.prediction, self.fixed_clean]
    }

    fn add(&mut self, other: &Self) {
        self.runs += other.runs;
        self.kind += other.kind;
        self.place += other.place;
        self.prediction += other.prediction;
        self.fixed_clean += other.fixed_clean;
    }
}

impl Results {
    fn new() -> Self {
        let table = Table::new([
            "Program",
            "Source",
            "Real gain",
            "Real p99",
            "Kind",
            "Line or probe",
            "Prediction",
            "Fixed has none",
            "Share of tail",
            "First finding (of a miss, if any)",
            "Of the fixed",
        ]);
        Self { table, total: Score::default(), tail_shares: Vec::new(), healthy_runs: Vec::new() }
    }

    fn print(&self, batch: &str, verdicts: &mut Verdicts) {
        let Score { runs, kind, place, prediction, fixed_clean } = self.total;
        if runs == 0 && self.healthy_runs.is_empty() {
            return;
        }
        println!("\n## {batch}\n{}", self.table);
        if runs > 0 {
            println!(
                "Of {runs} runs, the kind is right in {kind}, the line or probe in {place}, and \
                 the fixed program has no finding in {fixed_clean}."
            );
            let share = prediction as f64 / runs as f64;
            print_share("The prediction holds in", share, MIN_PREDICTED_SHARE, verdicts);
        }
        if let Some(least) = self.tail_shares.iter().copied().reduce(f64::min) {
            print_share("A cause's least share of the tail is", least, MIN_TAIL_SHARE, verdicts);
        }
        if !self.healthy_runs.is_empty() {
            let wrong = self.healthy_runs.iter().filter(|is_clean| !**is_clean).count();
            let (runs, verdict) = (self.healthy_runs.len(), verdicts.judge(wrong == 0));
            println!("Of {runs} healthy runs, {wrong} had a finding. The target is 0: {verdict}.");
        }
    }
}

fn print_share(what: &str, share: f64, least: f64, verdicts: &mut Verdicts) {
    let verdict = verdicts.judge(share >= least);
    println!("{what} {:.0}%. The target is {:.0}%: {verdict}.", 100.0 * share, 100.0 * least);
}

impl Scorer {
    /// The report of one run, and its text.
    fn record(&self, program: &Program, variant: Variant) -> (Report, String) {
        let mut command = command(&self.enabled, program, variant);
        let (finished, report) = harness::run_recorded(&mut command, SCRATCH);
        (report.expect("an enabled build writes a report"), finished.stderr)
    }

    fn real_effect(&self, program: &Program) -> RealEffect {
        let figures = |variant| -> Vec<f64> {
            let stdout = harness::run(&mut command(&self.disabled, program, variant)).stdout;
            stdout.lines().map(|line| line.parse().expect("a program prints seconds")).collect()
        };
        let pairs: Vec<_> =
            (0..TIMED_PAIRS).map(|_| [Variant::Flawed, Variant::Fixed].map(figures)).collect();
        let gains: Vec<f64> = pairs.iter().map(|[flawed, fixed]| flawed[0] / fixed[0]).collect();
        let [before, after] = [0, 1].map(|side| {
            let seconds = pairs.iter().filter_map(|pair| pair[side].get(1));
            median(&seconds.map(|p99| p99 * 1e9).collect::<Vec<_>>())
        });
        let gain = median(&gains).expect("a pair has run");
        RealEffect { gain, p99_ns: before.zip(after).map(Into::into) }
    }

    fn score_healthy(&self, program: &Program, results: &mut Results) {
        let mut shown = "none".to_owned();
        for _ in 0..self.runs {
            let (report, text) = self.record(program, Variant::Flawed);
            results.healthy_runs.push(report.findings.is_empty());
            if !report.findings.is_empty() {
                print_miss(program.name, &text);
                shown = report.summary();
            }
        }
        results.table.row([program.name, "none", "", "", "", "", "", "", "", &shown, ""]);
    }

    fn score_flawed(&self, program: &Program, results: &mut Results) {
        let real = self.real_effect(program);
        let (mut score, mut tail_shares) = (Score::default(), Vec::new());
        let (mut shown, mut shown_fixed) = (None, "none".to_owned());
        for _ in 0..self.runs {
            let (flawed, text) = self.record(program, Variant::Flawed);
            let (fixed, fixed_text) = self.record(program, Variant::Fixed);
            let run = Score::of(program, &real, &flawed, &fixed);
            let is_miss = [run.kind, run.place, run.prediction].contains(&0);
            if is_miss {
                print_miss(program.name, &text);
            }
            if is_miss || shown.is_none() {
                shown = Some(flawed.summary());
            }
            if run.fixed_clean == 0 {
                print_miss(&format!("{} fix", program.name), &fixed_text);
                shown_fixed = fixed.summary();
            }
            if program.source.is_none() && real.p99_ns.is_some() {
                tail_shares.push(flawed.tail_share(program));
            }
            score.add(&run);
        }
        let tail_share = median(&tail_shares);
        let [kind, place, prediction, fixed_clean] =
            score.passes().map(|count| format!("{count} of {}", score.runs));
        results.table.row([
            program.name,
            program.source.unwrap_or("none"),
            &format!("{:.2}x", real.gain),
            &real.p99_ns.map(p99_change).unwrap_or_default(),
            &kind,
            &place,
            &prediction,
            &fixed_clean,
            &tail_share.map(|share| format!("{:.0}%", 100.0 * share)).unwrap_or_default(),
            &shown.unwrap_or_default(),
            &shown_fixed,
        ]);
        results.tail_shares.extend(tail_share);
        results.total.add(&score);
    }
}

fn command(binary: &Path, program: &Program, variant: Variant) -> Command {
    let mut command = harness::command(binary);
    command.arg(program.name).args((variant == Variant::Fixed).then_some("fix"));
    command
}

fn print_miss(name: &str, report: &str) {
    if env::var_os("MISSES").is_some() {
        println!("\n`{name}`:\n\n```\n{report}```");
    }
}

fn main() -> ExitCode {
    let scorer = Scorer {
        disabled: harness::build_variant(MANIFEST, "program", "profiled", "", SCRATCH),
        enabled: harness::build_enabled(MANIFEST, "program", SCRATCH),
        runs: env::var("RUNS").map_or(DEFAULT_RUNS, |runs| runs.parse().expect("a count")),
    };
    let mut verdicts = Verdicts::default();
    for batch in BATCHES {
        let mut results = Results::new();
        let is_chosen =
            |it: &&Program| harness::is_chosen(batch.name) || harness::is_chosen(it.name);
        for program in batch.programs.iter().filter(is_chosen) {
            if program.kinds.is_empty() {
                scorer.score_healthy(program, &mut results);
            } else {
                scorer.score_flawed(program, &mut results);
            }
        }
        results.print(batch.name, &mut verdicts);
    }
    verdicts.exit_code()
}
