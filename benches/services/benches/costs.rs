//! Measures what pdbg costs async programs, and prints that as Markdown with its targets. The exit
//! status is 1 if one is missed.
//!
//! Its arguments choose among `polls`, `throughput` and `memory`. `RUNS` sets the runs of each
//! program.

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use harness::{Counts, Table, Verdicts, grouped, median, quantile};

const MANIFEST: &str = env!("CARGO_MANIFEST_PATH");
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

const POLL_RUNS: usize = 3;
const THROUGHPUT_RUNS: usize = 9;
const MEMORY_RUNS: usize = 3;
const LIVE_TASKS: u64 = 100_000;
const REQUESTS: u64 = 200_000;

const MAX_POLL_NS: f64 = 40.0;
const MAX_THROUGHPUT_LOSS_PERCENT: f64 = 3.0;
const MAX_ADDED_MIB: f64 = 64.0;
/// The most that ten times the requests may add for memory to count as flat, as for any other load. Tables
/// of a fixed size fill in the first seconds.
const MAX_GROWTH_MIB: f64 = 8.0;

fn runs(default: usize) -> usize {
    env::var("RUNS").map_or(default, |runs| runs.parse().expect("a count"))
}

fn middle(values: impl Iterator<Item = f64>) -> f64 {
    median(&values.collect::<Vec<_>>()).expect("something has run")
}

/// The builds of `bin` with pdbg disabled and enabled.
fn builds(bin: &str) -> [PathBuf; 2] {
    [
        harness::build_variant(MANIFEST, bin, "profiled", "", SCRATCH),
        harness::build_enabled(MANIFEST, bin, SCRATCH),
    ]
}

/// Each tool's mean nanoseconds a poll in one run. A median of the turns would hide a cost that
/// comes in bursts.
fn poll_means(stdout: &str) -> Vec<(String, f64)> {
    let mut tools: Vec<(&str, Vec<f64>)> = Vec::new();
    for (name, nanos) in stdout.lines().filter_map(|line| line.split_once('\t')) {
        let nanos = nanos.parse().expect("a number");
        match tools.iter_mut().find(|(known, _)| *known == name) {
            Some((_, turns)) => turns.push(nanos),
            None => tools.push((name, vec![nanos])),
        }
    }
    let mean = |turns: &[f64]| turns.iter().sum::<f64>() / turns.len() as f64;
    tools.iter().map(|(name, turns)| ((*name).to_owned(), mean(turns))).collect()
}

fn polls(verdicts: &mut Verdicts) {
    let mut command = harness::command(harness::build_enabled(MANIFEST, "polls", SCRATCH));
    command.env("HOTPATH_METRICS_SERVER_OFF", "true");
    let run = |_| {
        let (finished, counts) = harness::run_recorded::<Counts>(&mut command, SCRATCH);
        assert!(counts.is_some_and(|counts| counts.calls().sum::<u64>() > 0), "pdbg saw no call");
        poll_means(&finished.stdout)
    };
    let runs: Vec<_> = (0..runs(POLL_RUNS)).map(run).collect();
    let mut table = Table::new(["Tool", "A poll", "Added", "At most", "Result"]);
    for (index, (tool, _)) in runs[0].iter().enumerate() {
        let nanos = middle(runs.iter().map(|run| run[index].1));
        // The plain future comes first.
        let added = middle(runs.iter().map(|run| run[index].1 - run[0].1));
        let (limit, verdict) = match tool.as_str() {
            "pdbg" => (format!("{MAX_POLL_NS} ns"), verdicts.judge(added <= MAX_POLL_NS)),
            _ => (String::new(), ""),
        };
        table.row([tool, &format!("{nanos:.1} ns"), &format!("{added:.1} ns"), &limit, verdict]);
    }
    print!("\n## Polls\n{table}");
}

/// One run of the axum service.
#[derive(Clone, Copy, Default)]
struct Load {
    per_second: f64,
    /// The share of its workers' time that the server ran for.
    busy: f64,
}

fn throughput(verdicts: &mut Verdicts) {
    let [disabled, enabled] = builds("http");
    let servers = [("Disabled", &disabled), ("Disabled again", &disabled), ("Enabled", &enabled)];
    let round = |index: usize| {
        let mut loads = [Load::default(); 3];
        for side in (index..index + servers.len()).map(|turn| turn % servers.len()) {
            let server = servers[side].1;
            let mut client = harness::command(&disabled);
            let (finished, counts) = harness::run_recorded::<Counts>(client.arg(server), SCRATCH);
            assert_eq!(counts.is_some(), *server == enabled, "only an enabled server reports");
            let mut figures = finished.stdout.lines().map(|line| line.parse().expect("a number"));
            let mut figure = || figures.next().expect("the client prints two figures");
            loads[side] = Load { per_second: figure(), busy: figure() };
        }
        loads
    };
    let rounds: Vec<_> = (0..runs(THROUGHPUT_RUNS)).map(round).collect();
    let mut table = Table::new([
        "pdbg",
        "Requests a second",
        "Server busy",
        "Throughput lost",
        "Quartiles",
        "At most",
        "Result",
    ]);
    for (side, (name, server)) in servers.into_iter().enumerate() {
        let loss = |loads: &[Load; 3]| 100.0 * (1.0 - loads[side].per_second / loads[0].per_second);
        let losses: Vec<f64> = rounds.iter().map(loss).collect();
        let [low, lost, high] =
            [0.25, 0.5, 0.75].map(|share| quantile(&losses, share).expect("a round has run"));
        let most = MAX_THROUGHPUT_LOSS_PERCENT;
        let (limit, verdict) = if *server == enabled {
            (format!("{most}%"), verdicts.judge(lost <= most))
        } else {
            (String::new(), "")
        };
        table.row([
            name,
            &grouped(middle(rounds.iter().map(|loads| loads[side].per_second)) as u64),
            &format!("{:.0}%", 100.0 * middle(rounds.iter().map(|loads| loads[side].busy))),
            &format!("{lost:.1}%"),
            &format!("{low:.1} to {high:.1}%"),
            &limit,
            verdict,
        ]);
    }
    print!("\n## Throughput of a saturated axum service\n{table}");
}

fn memory(verdicts: &mut Verdicts) {
    let builds = builds("tasks");
    let mut table = Table::new(["Load", "Disabled", "Enabled", "Added", "At most", "Result"]);
    let mut measure = |mode: &str, what: &str, count: u64, most: f64| {
        let [disabled, enabled] = builds.each_ref().map(|program| {
            let mut command = harness::command(program);
            command.args([mode, &count.to_string()]);
            middle((0..runs(MEMORY_RUNS)).map(|_| {
                let (finished, counts) = harness::run_recorded::<Counts>(&mut command, SCRATCH);
                let is_counted = counts.is_some_and(|it| it.calls().any(|calls| calls == count));
                assert_eq!(is_counted, *program == builds[1], "pdbg did not count every call");
                finished.peak_mib
            }))
        });
        let added = enabled - disabled;
        let verdict = verdicts.judge(added <= most);
        let [disabled, enabled, shown, most] =
            [disabled, enabled, added, most].map(|mib| format!("{mib:.1} MiB"));
        let load = format!("{} {what}", grouped(count));
        table.row([&load, &disabled, &enabled, &shown, &most, verdict]);
        added
    };
    measure("live", "live tasks", LIVE_TASKS, MAX_ADDED_MIB);
    let added = measure("requests", "requests", REQUESTS, MAX_ADDED_MIB);
    measure("requests", "requests", 10 * REQUESTS, added + MAX_GROWTH_MIB);
    print!("\n## Peak resident memory\n{table}");
}

fn main() -> ExitCode {
    let mut verdicts = Verdicts::default();
    if harness::is_chosen("polls") {
        polls(&mut verdicts);
    }
    if harness::is_chosen("throughput") {
        throughput(&mut verdicts);
    }
    if harness::is_chosen("memory") {
        memory(&mut verdicts);
    }
    verdicts.exit_code()
}
