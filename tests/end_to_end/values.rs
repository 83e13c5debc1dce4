//! `snapshot` and `profile` report on what they are asked to, and leave the run's report whole.

use crate::harness::{Build, Rows, run};

fn assert_reports(scenario: &str, expected: &[&str]) -> pdbg::Report {
    let run = run("values", scenario);
    assert_eq!(run.stdout.replace("recorded=true ", "").lines().collect::<Vec<_>>(), expected);
    run.report()
}

#[test]
fn a_snapshot_is_the_run_so_far() {
    let whole = assert_reports("snapshots", &["threads=1 a=2", "threads=1 a=5", "threads=1 b=1"]);
    assert_eq!((whole.probe("values::a").calls, whole.probe("values::b").calls), (5, 1));
}

#[test]
fn parallel_profiles_do_not_mix() {
    assert_reports("parallel", &["threads=1 a=20", "threads=1 b=30"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_profile_includes_the_threads_that_descend_from_it() {
    assert_reports("threads", &["threads=3 a=1 b=2"]);
}

#[test]
#[cfg(target_os = "linux")]
fn parallel_profiles_of_one_function_each_have_the_threads_that_they_start() {
    assert_reports("same_code", &["threads=3 acquisitions=6"; 16]);
}

#[test]
fn profiles_nest() {
    assert_reports("nested", &["threads=1 b=2", "threads=1 a=1 b=3"]);
}

#[test]
fn a_profile_leaves_out_the_probes_around_it() {
    let whole = assert_reports("inside_a_probe", &["threads=1 a=2"]);
    assert_eq!(whole.probe("values::a").calls, 3);
}

#[test]
fn a_panic_passes_through_a_profile() {
    let whole = assert_reports("panics", &["true", "threads=1 b=1"]);
    assert_eq!(whole.probe("values::a").calls, 1);
}

#[test]
fn nothing_is_recorded_when_off() {
    for build in [Build::Enabled, Build::Disabled] {
        let run = build.fixture("values", "snapshots").env("PDBG", "off").run();
        assert_eq!(run.stdout, "recorded=false threads=0\n".repeat(3));
    }
}

#[test]
fn passive_mode_has_snapshots_but_no_profiles() {
    let run = Build::Enabled.fixture("values", "snapshots").env("PDBG", "passive").run();
    let expected =
        ["recorded=true threads=1 a=2", "recorded=true threads=1 a=5", "recorded=false threads=0"];
    assert_eq!(run.stdout.lines().collect::<Vec<_>>(), expected);
}
