//! Measures what pdbg costs programs that contend or have many threads, and prints that as Markdown with
//! its targets. The exit status is 1 if one is missed.
//!
//! Its arguments choose the loads whose names hold one of them. `RUNS` sets the rounds of each.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use harness::{Finished, Table, Verdicts, grouped, median, quantile};
use pdbg::Report;

const MANIFEST: &str = env!("CARGO_MANIFEST_PATH");
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
const DEFAULT_RUNS: usize = 5;

/// Each load, its threads, and the items that take two cores about two seconds.
const LOADS: [(&str, &[u64], u64); 5] = [
    ("lock", &[8, 64, 1_000], 960_000),
    ("condvar", &[8, 64, 1_000], 160_000),
    ("barrier", &[8, 64, 1_000], 128_000),
    ("channel", &[8, 64, 1_000], 160_000),
    ("churn", &[8], 40_000),
];
const BUSY: (u64, u64) = (1_000, 1_000_000);
const IDLE: (u64, u64) = (4_000, 10_000);

const MAX_SLOWDOWN_PERCENT: f64 = 10.0;
/// The estimate may be off by so many points, or by this share of the measured cost.
const MAX_ESTIMATE_ERROR: (f64, f64) = (2.0, 1.0 / 3.0);
const MAX_ADDED_MIB: f64 = 96.0;
const MAX_IDLE_PERCENT: f64 = 1.0;

fn command(program: &Path, load: &str, (threads, items): (u64, u64)) -> Command {
    let mut command = harness::command(program);
    command.args([load, &threads.to_string(), &items.to_string()]);
    command
}

/// Runs the enabled build, and checks that thinning has left its count of calls exact.
fn recorded(program: &Path, load: &str, size: (u64, u64), calls: u64) -> (Finished, Report) {
    let (finished, report) = harness::run_recorded(&mut command(program, load, size), SCRATCH);
    let report: Report = report.expect("the program is enabled");
    assert_eq!(report.probes.iter().map(|probe| probe.calls).sum::<u64>(), calls, "{load}");
    (finished, report)
}

/// The percentages that one round's control and enabled run add, and the latter's estimate of that.
fn round([disabled, enabled]: &[PathBuf; 2], load: &str, size: (u64, u64)) -> [f64; 3] {
    let (mut order, mut seconds, mut estimate) = ([0, 1, 2], [0.0; 3], 0.0);
    fastrand::shuffle(&mut order);
    for variant in order {
        let finished = if variant < 2 {
            harness::run(&mut command(disabled, load, size))
        } else {
            let (finished, report) = recorded(enabled, load, size, size.1);
            estimate = report.overhead.estimated_ns as f64 / report.time.running_ns() as f64;
            finished
        };
        seconds[variant] = finished.wall.as_secs_f64();
    }
    let [first, control, enabled] = seconds;
    [control / first - 1.0, enabled / (first * control).sqrt() - 1.0, estimate].map(|it| 100.0 * it)
}

fn slowdowns(builds: &[PathBuf; 2], verdicts: &mut Verdicts) {
    let runs = env::var("RUNS").map_or(DEFAULT_RUNS, |runs| runs.parse().expect("a count"));
    let mut table = Table::new([
        "Load",
        "Threads",
        "Control",
        "Added",
        "Quartiles",
        "Result",
        "Its estimate",
        "Result",
    ]);
    for (load, crowds, items) in LOADS.into_iter().filter(|load| harness::is_chosen(load.0)) {
        for &threads in crowds {
            let rounds: Vec<_> = (0..runs).map(|_| round(builds, load, (threads, items))).collect();
            let column = |index: usize| Vec::from_iter(rounds.iter().map(|round| round[index]));
            let [control, added, estimate] =
                [0, 1, 2].map(|index| median(&column(index)).expect("a round has run"));
            let [low, high] = [0.25, 0.75].map(|it| quantile(&column(1), it).unwrap_or(added));
            let error = MAX_ESTIMATE_ERROR.0.max(MAX_ESTIMATE_ERROR.1 * added);
            table.row([
                load,
                &grouped(threads),
                &format!("{control:+.1}"),
                &format!("{added:+.1}"),
                &format!("{low:.1} to {high:.1}"),
                verdicts.judge(added <= MAX_SLOWDOWN_PERCENT),
                &format!("{estimate:.1}"),
                verdicts.judge((estimate - added).abs() <= error),
            ]);
        }
    }
    println!("{table}");
}

fn footprint([disabled, enabled]: &[PathBuf; 2], verdicts: &mut Verdicts) {
    let mut table = Table::new(["What pdbg adds to", "Measured", "At most", "Result"]);
    let mut row = |what: String, measured: f64, most: f64, unit: &str| {
        let [shown, limit] = [format!("{measured:.1}{unit}"), format!("{most}{unit}")];
        table.row([&what, &shown, &limit, verdicts.judge(measured <= most)]);
    };
    if harness::is_chosen("busy") {
        let plain = harness::run(&mut command(disabled, "busy", BUSY)).peak_mib;
        let added = recorded(enabled, "busy", BUSY, BUSY.1).0.peak_mib - plain;
        let what = format!("The peak memory of {} busy threads", grouped(BUSY.0));
        row(what, added, MAX_ADDED_MIB, " MiB");
    }
    if harness::is_chosen("idle") {
        let stdout = recorded(enabled, "idle", IDLE, IDLE.0).0.stdout;
        let share: f64 = stdout.lines().next().and_then(|it| it.parse().ok()).expect("a share");
        let what = format!("The use of a core by {} idle threads", grouped(IDLE.0));
        row(what, 100.0 * share, MAX_IDLE_PERCENT, "%");
    }
    println!("{table}");
}

fn main() -> ExitCode {
    let builds = [
        harness::build_variant(MANIFEST, "crowd", "profiled", "", SCRATCH),
        harness::build_enabled(MANIFEST, "crowd", SCRATCH),
    ];
    let mut verdicts = Verdicts::default();
    slowdowns(&builds, &mut verdicts);
    footprint(&builds, &mut verdicts);
    verdicts.exit_code()
}
