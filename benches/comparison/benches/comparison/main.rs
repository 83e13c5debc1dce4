//! Measures every case with criterion, then prints the costs and the targets as Markdown.
//!
//! An iteration is a whole run in a fresh process. So no tool pays for another's threads or memory,
//! and the median is over many layouts of the address space. Criterion's arguments work: a filter
//! picks cases, and `--test` runs each once a round. Where it warns that ten samples do not fit in
//! its time, it still takes all ten, of one run each.

mod cases;
mod summary;

use std::process::ExitCode;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput};

use crate::summary::Samples;

/// The cases take turns this many times, so that a noisy spell cannot spoil most runs of any one.
const ROUNDS: u32 = 3;

fn main() -> ExitCode {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .nresamples(10_000)
        .warm_up_time(Duration::from_millis(1))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    let mut samples = Samples::default();
    for round in 1..=ROUNDS {
        let mut group = criterion.benchmark_group(format!("round {round}"));
        group.sampling_mode(SamplingMode::Flat);
        for case in cases::all() {
            group.throughput(Throughput::Elements(case.calls()));
            group.bench_function(format!("{}/{}", case.subject, case.tool.name()), |bencher| {
                bencher.iter_custom(|runs| {
                    (0..runs).map(|_| case.run()).inspect(|&cpu| samples.add(case, cpu)).sum()
                });
            });
        }
        group.finish();
    }
    criterion.final_summary();
    summary::print(&samples).exit_code()
}
