//! Measures pdbg's memory under growing loads and its time to start and end, and prints them as
//! Markdown with their targets.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use harness::{Counts, Table, Verdicts, grouped, median};

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// Ten times the load may raise peak RSS by this factor and then this much, up to the ceiling.
const GROWTH: f64 = 1.2;
const SLACK_MIB: f64 = 8.0;
const CEILING_MIB: f64 = 96.0;

const START_UP_RUNS: usize = 201;
const START_UP_LIMIT_MS: f64 = 10.0;

/// What a report must count once for each unit of a load.
#[derive(Clone, Copy)]
enum Counted {
    Calls,
    Acquisitions,
    Both,
}

/// A run's peak RSS, and whether its counts were exact.
struct Outcome {
    peak_mib: f64,
    exact: bool,
}

fn measure(command: &mut Command, is_exact: impl FnOnce(&Counts) -> bool) -> Outcome {
    let (finished, counts) = harness::run_recorded(command, SCRATCH);
    let counts = counts.unwrap_or_else(|| panic!("{command:?} wrote no report"));
    Outcome { peak_mib: finished.peak_mib, exact: is_exact(&counts) }
}

fn load(kind: &str, count: u64, counted: Counted) -> Outcome {
    eprintln!("running {kind} {}", grouped(count));
    let expected = match counted {
        Counted::Calls => (count, 0),
        Counted::Acquisitions => (0, count),
        Counted::Both => (count, count),
    };
    let mut command = harness::command(env!("CARGO_BIN_EXE_load"));
    command.arg(kind).arg(count.to_string());
    measure(&mut command, |counts| (counts.calls().sum(), counts.acquisitions()) == expected)
}

fn sites(count: usize) -> Outcome {
    const CALLS: u64 = 100;
    eprintln!("running sites {}", grouped(count as u64));
    let mut command = harness::command(env!("CARGO_BIN_EXE_sites"));
    command.arg(CALLS.to_string());
    measure(&mut command, |counts| counts.calls().eq(std::iter::repeat_n(CALLS, count)))
}

fn exactness(exact: bool) -> &'static str {
    if exact { "exact" } else { "wrong" }
}

fn growth(verdicts: &mut Verdicts) -> Table<6> {
    let mut table =
        Table::new(["Load", "Peak RSS, MiB", "At ten times", "At most", "Counts", "Result"]);
    for (what, kind, count, counted) in [
        ("calls", "calls", 100_000_000, Counted::Calls),
        ("short-lived locks", "short-lived-locks", 2_000_000, Counted::Acquisitions),
        ("short-lived threads", "short-lived-threads", 2_000, Counted::Both),
    ] {
        let [small, large] = [count, 10 * count].map(|count| load(kind, count, counted));
        let limit = (small.peak_mib * GROWTH + SLACK_MIB).min(CEILING_MIB);
        let exact = small.exact && large.exact;
        table.row([
            &format!("{} {what}", grouped(count)),
            &format!("{:.1}", small.peak_mib),
            &format!("{:.1}", large.peak_mib),
            &format!("{limit:.1}"),
            exactness(exact),
            verdicts.judge(exact && large.peak_mib <= limit),
        ]);
    }
    table
}

fn extremes(verdicts: &mut Verdicts) -> Table<4> {
    let mut table = Table::new(["Load", "Peak RSS, MiB", "Counts", "Result"]);
    let mut row = |count: u64, what: &str, outcome: Outcome| {
        table.row([
            &format!("{} {what}", grouped(count)),
            &format!("{:.1}", outcome.peak_mib),
            exactness(outcome.exact),
            verdicts.judge(outcome.exact),
        ]);
    };
    for (what, kind, count, counted) in [
        ("live threads", "live-threads", 1_000, Counted::Both),
        ("levels of recursion", "recursion", 20_000, Counted::Calls),
    ] {
        row(count, what, load(kind, count, counted));
    }
    let count = env!("SITES").parse().expect("the build script gives a number");
    row(count as u64, "sites", sites(count));
    table
}

fn build_disabled() -> PathBuf {
    let (manifest, target) = (env!("CARGO_MANIFEST_PATH"), Path::new(SCRATCH).join("disabled"));
    harness::build(manifest, "empty", "release", &["--no-default-features"], &target)
}

fn start_up(verdicts: &mut Verdicts) -> Table<6> {
    let programs = [build_disabled(), env!("CARGO_BIN_EXE_empty").into()];
    let reports = programs.each_ref().map(|program| {
        let (_, counts) = harness::run_recorded::<Counts>(&mut harness::command(program), SCRATCH);
        counts.is_some()
    });
    assert_eq!(reports, [false, true], "only the enabled build must report");

    // In turn, so that both meet the same noise.
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..START_UP_RUNS {
        for (program, times) in programs.iter().zip(&mut times) {
            times.push(harness::run(&mut harness::command(program)).wall.as_secs_f64() * 1e3);
        }
    }
    let [disabled, enabled] = times.map(|times| median(&times).expect("both have run"));

    let mut table =
        Table::new(["Start to end", "Disabled, ms", "Enabled, ms", "Adds", "At most", "Result"]);
    table.row([
        "An empty program",
        &format!("{disabled:.2}"),
        &format!("{enabled:.2}"),
        &format!("{:.2}", enabled - disabled),
        &format!("{START_UP_LIMIT_MS:.2}"),
        verdicts.judge(enabled - disabled <= START_UP_LIMIT_MS),
    ]);
    table
}

fn main() -> ExitCode {
    let mut verdicts = Verdicts::default();
    print!("{}{}{}", growth(&mut verdicts), extremes(&mut verdicts), start_up(&mut verdicts));
    verdicts.exit_code()
}
