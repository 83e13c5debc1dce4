//! Holds the estimate of memory stalls against the truth, kernel by kernel, and prints Markdown.
//!
//! Its arguments choose the kernels whose names hold one of them.

use std::path::Path;
use std::process::ExitCode;

use accuracy::kernels::{COMPUTING, DEVELOPMENT, HELD_OUT, Kernel};
use harness::{Table, Verdicts};

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// The targets, in percentage points.
const MEAN_ERROR: f64 = 5.0;
const WORST_ERROR: f64 = 15.0;
const IN_CACHE: f64 = 15.0;
const COMPUTE_BOUND: f64 = 10.0;

/// Percentages.
struct Score {
    name: &'static str,
    truth: f64,
    estimate: f64,
    interval: [f64; 2],
    in_cache: f64,
}

impl Score {
    fn measure(program: &Path, kernel: &Kernel) -> Self {
        let (finished, report) =
            harness::run_recorded(harness::command(program).arg(kernel.name), SCRATCH);
        let report: pdbg::Report = report.expect("the program is enabled");
        let times: Vec<f64> =
            finished.stdout.lines().filter_map(|line| line.parse().ok()).collect();
        let [inside, outside] = ["::in_cache", "::out_of_cache"].map(|name| {
            report.probes.iter().find(|probe| probe.name.ends_with(name)).expect("it ran")
        });
        let [in_cache, estimate] = [inside, outside].map(|probe| {
            100.0 * probe.total.memory_ns.expect("it was sampled") as f64
                / probe.total.running_ns() as f64
        });
        let interval = outside.memory_interval.expect("it was sampled");
        let (truth, interval) =
            (100.0 * (1.0 - times[0] / times[1]), [interval.low, interval.high]);
        Self {
            name: kernel.name,
            truth,
            estimate,
            interval: interval.map(|end| 100.0 * end),
            in_cache,
        }
    }

    fn error(&self) -> f64 {
        (self.estimate - self.truth).abs()
    }
}

fn worst(figures: impl Iterator<Item = f64>) -> f64 {
    figures.fold(0.0, f64::max)
}

fn main() -> ExitCode {
    let program = harness::build_enabled(env!("CARGO_MANIFEST_PATH"), "kernel", SCRATCH);
    let score = |kernels: &[Kernel]| -> Vec<Score> {
        let chosen = kernels.iter().filter(|kernel| harness::is_chosen(kernel.name));
        chosen.map(|kernel| Score::measure(&program, kernel)).collect()
    };

    let (mut verdicts, mut targets) =
        (Verdicts::default(), Table::new(["Target", "At most", "Measured", ""]));
    let mut judge = |what: &str, most: f64, measured: f64| {
        targets.row([
            what,
            &format!("{most}"),
            &format!("{measured:.1}"),
            verdicts.judge(measured <= most),
        ]);
    };
    for (set, kernels) in [("Development", DEVELOPMENT), ("Held-out", HELD_OUT)] {
        let (scores, heading) = (score(kernels), format!("{set} kernel"));
        let mut table =
            Table::new([&heading, "Truth %", "Estimate %", "Its interval", "In cache %"]);
        for Score { name, truth, estimate, interval: [low, high], in_cache } in &scores {
            let [truth, estimate, in_cache] =
                [truth, estimate, in_cache].map(|figure| format!("{figure:.0}"));
            table.row([name, &truth, &estimate, &format!("{low:.0}-{high:.0}"), &in_cache]);
        }
        print!("{table}");
        if !scores.is_empty() {
            let mean = scores.iter().map(Score::error).sum::<f64>() / scores.len() as f64;
            judge(&format!("{set}: mean error, points"), MEAN_ERROR, mean);
            judge(
                &format!("{set}: worst error"),
                WORST_ERROR,
                worst(scores.iter().map(Score::error)),
            );
            judge(
                &format!("{set}: worst in cache, %"),
                IN_CACHE,
                worst(scores.iter().map(|s| s.in_cache)),
            );
        }
    }
    let (scores, mut table) =
        (score(COMPUTING), Table::new(["Compute-bound kernel", "Estimate %"]));
    scores.iter().for_each(|score| table.row([score.name, &format!("{:.0}", score.estimate)]));
    if !scores.is_empty() {
        judge(
            "Compute-bound: worst, %",
            COMPUTE_BOUND,
            worst(scores.iter().map(|score| score.estimate)),
        );
    }
    print!("{table}{targets}");
    verdicts.exit_code()
}
