//! `report --format pprof`, as another project's decoder reads it.

use std::fs::File;
use std::process::Command;

use pdbg_report::{FrameKind, Report};
use serde::Deserialize;

use crate::harness::{Exited, SAVED_REPORT, TestDir};

#[derive(Deserialize)]
struct Sample {
    /// The outermost first.
    stack: Vec<String>,
    state: String,
    cpu: u64,
    off_cpu: u64,
}

fn exported(json: &str) -> (Report, Vec<Sample>) {
    let dir = TestDir::new();
    dir.write("a.json", json);
    let mut export = dir.command("report a.json --format pprof");
    Exited::of(export.stdout(File::create(dir.path("a.pb.gz")).unwrap())).expect(0, &[]);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/readers/pprof.js");
    let read = Exited::of(Command::new("node").arg(script).arg(dir.path("a.pb.gz"))).expect(0, &[]);
    (dir.report("a.json"), serde_json::from_str(&read.stdout).unwrap())
}

fn assert_sums(report: &Report, samples: &[Sample]) {
    let sum = |part: fn(&Sample) -> u64| samples.iter().map(part).sum::<u64>();
    for (exported, whole) in [
        (sum(|it| it.cpu), report.time.running_ns()),
        (sum(|it| it.cpu + it.off_cpu), report.time.total_ns()),
        (sum(|it| if it.state == "sync" { it.off_cpu } else { 0 }), report.time.sync_ns),
    ] {
        // Each stack's time is rounded to a nanosecond.
        assert!(exported.abs_diff(whole) <= samples.len() as u64, "{exported} of {whole}");
    }
}

#[test]
#[ignore = "needs the decoder, which `.ci/run readers` installs"]
fn stacks_have_all_time_on_and_off_the_cpu() {
    let (report, samples) =
        exported(include_str!("../../../pdbg-report/tests/saved/unreleased-lu.json"));
    assert_sums(&report, &samples);
    let wait = report.stacks.frames.iter().find(|frame| frame.kind == FrameKind::Wait).unwrap();
    assert!(samples.iter().any(|it| it.off_cpu > 0 && it.stack[1..].contains(&wait.name)));
}

#[test]
#[ignore = "needs the decoder, which `.ci/run readers` installs"]
fn a_report_without_stacks_gives_its_probes() {
    let (report, samples) = exported(SAVED_REPORT);
    assert_sums(&report, &samples);
    assert!(samples.iter().any(|it| it.stack.last() == Some(&report.probes[0].name)));
}
