//! Holds the account against a program that puts the cores to known uses, and times those itself.
//! It runs under `cargo pdbg record`. The exit status is 1 if a target is missed.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;

use harness::{Table, Verdicts};
use pdbg::Report;
use pdbg::report::CoreUse;

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
const RUNS: usize = 3;
const MOST_ERROR: f64 = 0.05;
const MOST_UNEXPLAINED: f64 = 0.05;
const SPLITS: [&str; 10] = [
    "working",
    "working stalled",
    "working coordinating",
    "working allocating",
    "working kernel",
    "working waiting",
    "working io",
    "working unused",
    "coordinating allocating kernel",
    "working stalled coordinating allocating kernel waiting io unused",
];

/// For each use, its planted share of the cores and the one that was reported.
fn shares(printed: &str, report: &Report) -> Vec<(CoreUse, f64, f64)> {
    let lines = printed.lines().filter_map(|line| line.split_once(' '));
    let planted: BTreeMap<&str, f64> =
        lines.map(|(usage, seconds)| (usage, seconds.parse().expect("a time"))).collect();
    let whole = report.wall_ns as f64 * f64::from(report.cores);
    let rows = report.capacity.iter().map(|row| {
        let seconds = planted.get(row.usage.name()).copied().unwrap_or(0.0);
        (row.usage, 1e9 * seconds / whole, row.ns as f64 / whole)
    });
    rows.collect()
}

fn main() -> ExitCode {
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/../../cargo-pdbg/Cargo.toml");
    let target = Path::new(SCRATCH).join("command");
    let recorder = harness::build(manifest, "cargo-pdbg", "release", &[], &target);
    let program =
        harness::build_variant(env!("CARGO_MANIFEST_PATH"), "split", "profiled", "", SCRATCH);
    let mut verdicts = Verdicts::default();
    let mut table =
        Table::new(["Split", "Worst use", "Planted", "Reported", "Unexplained", "Result"]);
    for split in SPLITS.into_iter().filter(|split| harness::is_chosen(split)) {
        let run = |_| {
            let mut command = harness::command(&recorder);
            command.args(["record", "--"]).arg(&program).args(split.split(' '));
            let (finished, report) = harness::run_recorded(&mut command, SCRATCH);
            shares(&finished.stdout, &report.expect("`record` writes a report"))
        };
        let rows: Vec<_> = (0..RUNS).flat_map(run).collect();
        let error = |(_, planted, reported): &(CoreUse, f64, f64)| (planted - reported).abs();
        let worst = rows.iter().max_by(|a, b| error(a).total_cmp(&error(b))).expect("an account");
        let unexplained = rows.iter().filter(|row| row.0 == CoreUse::Unexplained);
        let unexplained = unexplained.map(|row| row.2).fold(0.0, f64::max);
        let is_met = error(worst) <= MOST_ERROR && unexplained < MOST_UNEXPLAINED;
        let [planted, reported, unexplained] =
            [worst.1, worst.2, unexplained].map(|share| format!("{:.1}%", 100.0 * share));
        let verdict = verdicts.judge(is_met);
        table.row([split, worst.0.name(), &planted, &reported, &unexplained, verdict]);
    }
    println!("The worst of {RUNS} runs of each split.\n\n{table}");
    verdicts.exit_code()
}
