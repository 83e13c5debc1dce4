//! Measures what `PDBG_WINDOW` costs, and prints that as Markdown with its targets. The exit status is 1
//! if one is missed.

use std::path::Path;
use std::process::ExitCode;

use harness::{Table, Verdicts};
use serde::Deserialize;

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// Long enough for every analysis of a window of 30 s to be alive in all of the last one.
const RUN_SECONDS: u64 = 60;
const MAX_ADDED_PERCENT: f64 = 1.0;
/// As for any other load.
const MAX_GROWTH_MIB: f64 = 8.0;

#[derive(Deserialize)]
struct Report {
    wall_ns: f64,
    overhead: Overhead,
}

#[derive(Deserialize)]
struct Overhead {
    collector_ns: f64,
}

struct Cost {
    /// The collector's share of a core.
    percent: f64,
    longest_item_ms: f64,
    peak_mib: f64,
}

/// With a `window`, the report is rewritten each second.
fn measure(program: &Path, load: &str, seconds: u64, window: Option<&str>) -> Cost {
    let mut command = harness::command(program);
    command.args([load, &seconds.to_string()]);
    command.envs(window.into_iter().flat_map(|it| [("PDBG_WINDOW", it), ("PDBG_EVERY", "1s")]));
    let (finished, report) = harness::run_recorded::<Report>(&mut command, SCRATCH);
    let report = report.expect("the program is enabled");
    Cost {
        percent: 100.0 * report.overhead.collector_ns / report.wall_ns,
        longest_item_ms: finished.stdout.trim().parse::<f64>().expect("a number") / 1e3,
        peak_mib: finished.peak_mib,
    }
}

fn main() -> ExitCode {
    let program = harness::build_enabled(env!("CARGO_MANIFEST_PATH"), "steady", SCRATCH);
    let mut verdicts = Verdicts::default();
    let mut table =
        Table::new(["Load", "pdbg's thread, of a core", "Result", "The longest item", "Peak RSS"]);
    for load in ["job", "service"] {
        let [whole, window] =
            [None, Some("30s")].map(|it| measure(&program, load, RUN_SECONDS, it));
        table.row([
            load,
            &format!("{:.1}%, then {:.1}%", whole.percent, window.percent),
            verdicts.judge(window.percent - whole.percent <= MAX_ADDED_PERCENT),
            &format!("{:.0} ms, then {:.0} ms", whole.longest_item_ms, window.longest_item_ms),
            &format!("{:.0} MiB, then {:.0} MiB", whole.peak_mib, window.peak_mib),
        ]);
    }
    let [short, long] = [RUN_SECONDS / 10, RUN_SECONDS]
        .map(|seconds| measure(&program, "service", seconds, Some("2s")).peak_mib);
    let verdict = verdicts.judge(long <= short + MAX_GROWTH_MIB);
    println!("Without a window, and then with one:\n\n{table}");
    println!(
        "With a window of 2 s: {short:.1} MiB, and {long:.1} MiB in ten times the run: {verdict}."
    );
    verdicts.exit_code()
}
