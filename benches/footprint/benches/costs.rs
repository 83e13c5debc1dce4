//! Measures what sampling, the allocator and the reading of symbols cost, and prints them as
//! Markdown with their targets.

use std::process::ExitCode;

use harness::{Table, Verdicts, grouped, median};

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
const COSTS: &str = env!("CARGO_BIN_EXE_costs");

const PAIRS: usize = 21;
const SAMPLING_PERCENT: f64 = 1.0;
const ALLOCATION_NS: f64 = 10.0;
const SYMBOLS_SECONDS: f64 = 0.5;

fn numbers(text: &str) -> Vec<f64> {
    text.split_whitespace().map(|number| number.parse().expect("a number")).collect()
}

fn middle(values: impl Iterator<Item = f64>) -> f64 {
    median(&values.collect::<Vec<_>>()).expect("something has run")
}

/// How much longer a program takes that keeps every core busy, with the collector's work.
fn sampling() -> f64 {
    let time = |mode| numbers(&harness::run(harness::command(COSTS).env("PDBG", mode)).stdout)[0];
    100.0 * (middle((0..PAIRS).map(|_| time("on") / time("off"))) - 1.0)
}

/// The nanoseconds that the system's allocator takes, and those that pdbg's adds.
fn allocation(size: u64) -> (f64, f64) {
    let times = numbers(&harness::run(harness::command(COSTS).arg(size.to_string())).stdout);
    let pairs = || times.chunks(2);
    (middle(pairs().map(|pair| pair[0])), middle(pairs().map(|pair| pair[1] - pair[0])))
}

/// The megabytes of a large program, and the seconds from the end of its `main` to its exit.
fn symbols() -> (f64, f64) {
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/../bloated/Cargo.toml");
    let program = harness::build_enabled(manifest, "bloated", SCRATCH);
    let ending = |_| {
        let run = harness::run(harness::command(&program).env("PDBG_REPORT", "full"));
        assert!(run.stderr.contains("main.rs:"), "no line was named:\n{}", run.stderr);
        run.wall.as_secs_f64() - numbers(&run.stdout)[0]
    };
    (program.metadata().expect("it was built").len() as f64 / 1e6, middle((0..3).map(ending)))
}

fn main() -> ExitCode {
    let mut verdicts = Verdicts::default();
    let mut table = Table::new(["Cost", "Measured", "At most", "Result"]);
    let (megabytes, ending) = symbols();
    let mut row = |what: &str, measured: f64, most: f64, unit: &str| {
        let [shown, limit] = [format!("{measured:.2}{unit}"), format!("{most}{unit}")];
        table.row([what, &shown, &limit, verdicts.judge(measured <= most)]);
    };
    row("Sampling and collecting, with every core busy", sampling(), SAMPLING_PERCENT, "%");
    for size in [16, 256, 4_096, 16_384, 100_000] {
        let (plain, added) = allocation(size);
        let what =
            format!("Allocating and freeing {} bytes, on top of {plain:.0} ns", grouped(size));
        row(&what, added, ALLOCATION_NS, " ns");
    }
    row(
        &format!("The exit of a {megabytes:.0} MB program, with symbols"),
        ending,
        SYMBOLS_SECONDS,
        " s",
    );
    print!("{table}");
    verdicts.exit_code()
}
