//! A host confines itself as it would without pdbg, and the report covers as much as it can.

use pdbg::Report;

use crate::harness::{Build, Fixture, Rows, unchanged, unchanged_with};

fn calls(report: &Report) -> u64 {
    report.probe("sandbox::work").calls
}

fn is_whole(report: &Report) -> bool {
    calls(report) == 2 && report.cut_short.is_none()
}

#[test]
fn calls_that_need_a_single_thread() {
    for build in [Build::Enabled, Build::Static] {
        assert!(is_whole(&unchanged(build, "sandbox", "namespaces")));
        assert!(is_whole(&unchanged(build, "sandbox", "pid_namespace")));
    }
}

#[test]
fn a_sandbox_that_leaves_pdbg_too_little_gets_the_report_first() {
    for (build, mode) in
        [(Build::Enabled, "on"), (Build::Enabled, "passive"), (Build::Static, "on")]
    {
        for scenario in [
            "allows_little",
            "allows_little_to_all_threads",
            "fails_the_rest",
            "strict_mode",
            "no_cycle_counter",
        ] {
            let run = unchanged_with(build, "sandbox", scenario, |f| f.env("PDBG", mode));
            assert!(run.status.success() && run.stdout.ends_with("done\n"), "{scenario}: {run:#?}");
            let report = run.report();
            assert!(calls(&report) == 1 && report.cut_short.is_some(), "{build:?} {scenario}");
            assert!(run.stderr.contains("only the first") && !run.stderr.contains("Healthy"));
        }
    }
}

#[test]
fn no_budget_passes_on_part_of_a_run() {
    let fixture = Build::Enabled.fixture("sandbox", "allows_little");
    std::fs::write(fixture.directory.join("pdbg.toml"), "run.max_wall = '1h'").unwrap();
    let run = fixture.env("PDBG_BUDGET", "pdbg.toml").run();
    assert_eq!((run.status.code(), &*run.stdout), (Some(2), "done\n"));
    assert!(matches!(run.complaints()[..], [line] if line.contains("ended early")), "{run:#?}");
}

/// This finds a call that pdbg makes and has not listed among those that it needs.
pub(super) fn survives_any_one_forbidden_call(build: Build, plain: Build, plain_mode: &str) {
    // No call that pdbg could make has a number between these.
    let calls = (0..335).chain(424..470);
    let everything = |fixture: Fixture, call: i64| {
        let files =
            [("PDBG_HTML", "a.html"), ("PDBG_TRACE", "a.trace"), ("PDBG_PROMETHEUS", "a.prom")];
        let fixture =
            files.into_iter().fold(fixture, |fixture, (name, path)| fixture.env(name, path));
        std::fs::write(fixture.directory.join("a.html"), "to be replaced").unwrap();
        fixture.env("CALL", &call.to_string()).limited(libc::RLIMIT_CORE as i32, 0)
    };
    let mut whole = 0;
    for call in calls {
        let run = everything(build.fixture("sandbox", "forbids_one"), call).run();
        if run.status.success() {
            whole += usize::from(run.report().cut_short.is_none());
        } else {
            let plain = everything(plain.fixture("sandbox", "forbids_one"), call);
            assert!(!plain.env("PDBG", plain_mode).run().status.success(), "call {call}: {run:#?}");
        }
    }
    assert!(whole > 310, "only {whole} filters left the recording whole");
}

#[test]
fn a_filter_that_forbids_any_one_call() {
    survives_any_one_forbidden_call(Build::Enabled, Build::Disabled, "on");
}

#[test]
fn a_copy_of_the_process_may_confine_itself() {
    let run = unchanged_with(Build::Enabled, "sandbox", "confines_copies", |fixture| fixture);
    assert_eq!(run.stdout, "status 1280\nstatus 1280\ndone\n");
    assert!(is_whole(&run.report()));
}

#[test]
fn the_collector_does_not_follow_a_thread_to_its_core() {
    let [pinned, free] = ["pins_itself", "asks_what_is_supported"]
        .map(|scenario| unchanged(Build::Enabled, "sandbox", scenario).cores);
    assert_eq!(pinned, free);
}

#[test]
fn a_question_about_filters_is_no_filter() {
    assert!(is_whole(&unchanged(Build::Enabled, "sandbox", "asks_what_is_supported")));
}

#[test]
fn the_collector_is_confined_as_the_host_is() {
    assert!(is_whole(&unchanged(Build::Enabled, "sandbox", "binds_every_thread")));
}

#[test]
fn the_files_are_written_before_landlock_may_forbid_that() {
    let run = unchanged_with(Build::Enabled, "sandbox", "gives_up_files", |fixture| fixture);
    let (report, is_confined) = (run.report(), run.stdout.starts_with("landlock: None"));
    assert_eq!(
        (calls(&report), report.cut_short.is_some()),
        (2 - u64::from(is_confined), is_confined)
    );
    assert!(run.has_text_report());
}
