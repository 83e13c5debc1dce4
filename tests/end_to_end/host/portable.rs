//! What Windows and macOS get. The back end that macOS has runs here as it is, and `.ci/run windows`
//! runs that of Windows under Wine.

use crate::harness::{Build, Rows, Run};

const EXCEEDED: &str = "[probe.'portable::work']\nmax_calls = 0";

fn run(build: Build, scenario: &str, budget: Option<&str>) -> Run {
    let mut fixture = build.fixture("portable", scenario);
    if let Some(budget) = budget {
        std::fs::write(fixture.directory.join("pdbg.toml"), budget).unwrap();
        fixture = fixture.env("PDBG_BUDGET", "pdbg.toml");
    }
    fixture.run()
}

fn tells_sleep_from_compute(build: Build) {
    let report = run(build, "sleeps", None).report();
    for name in ["sleeping", "forever"] {
        let time = report.probe(&format!("portable::sleeps/{name}")).total;
        assert!(time.blocked_ns > 4 * time.compute_ns, "{name}: {time:?}");
    }
    assert!(report.probe("portable::sleeps/computing").total.compute_ns > 30_000_000);
}

fn reports_on_control_c_unless_the_host_handles_it(build: Build) {
    for (scenario, stdout) in [("interrupted", ""), ("handles_interruption", "outlived\n")] {
        let run = run(build, scenario, None);
        assert_eq!((run.report().probe("portable::work").calls, &*run.stdout), (1, stdout));
    }
}

fn checks_the_budget_at_an_exit(build: Build) {
    let statuses = [None, Some(EXCEEDED)].map(|budget| run(build, "exits", budget).status.code());
    assert_eq!(statuses, [Some(0), Some(1)]);
}

fn keeps_the_last_error(build: Build) {
    let run = run(build, "keeps_errors", None);
    assert!(run.status.success(), "{run:?}");
    assert_eq!(run.report().probe("portable::work").calls, 100_000);
}

fn reports_while_a_thread_holds_standard_error(build: Build) {
    let run = run(build, "holds_stderr", None);
    assert!(run.status.success() && run.has_text_report(), "{run:?}");
}

/// The program has a pdbg too.
fn run_with_library(build: Build, scenario: &str) -> Run {
    let plugin = build.library("plugin");
    let fixture = build.fixture("loader", scenario).env("PDBG_REPORT", "summary");
    std::fs::copy(plugin, fixture.directory.join("plugin.dll")).unwrap();
    fixture.env("PLUGIN", "./plugin.dll").run()
}

fn reports_from_a_library_once_at_the_exit(build: Build) {
    for scenario in ["unloaded_at_once", "kept", "kept_and_exits"] {
        let run = run_with_library(build, scenario);
        assert!(run.status.success() && run.complaints().is_empty(), "{scenario}: {run:#?}");
        let rows = run.stderr.lines().filter_map(|line| line.strip_prefix("plugin::add "));
        let calls = Vec::from_iter(rows.filter_map(|row| row.split_whitespace().next()));
        let reports = run.stderr.matches("pdbg  ").count();
        assert_eq!((&*run.stdout, &*calls, reports), ("done\n", &["4"][..], 2), "{run:#?}");
    }
}

const CHECKS: [fn(Build); 6] = [
    tells_sleep_from_compute,
    reports_on_control_c_unless_the_host_handles_it,
    checks_the_budget_at_an_exit,
    keeps_the_last_error,
    reports_while_a_thread_holds_standard_error,
    reports_from_a_library_once_at_the_exit,
];

#[test]
fn on_a_unix() {
    CHECKS.iter().for_each(|check| check(Build::Portable));
}

#[test]
#[ignore = "needs Wine, and a standard library for Windows"]
fn on_windows() {
    CHECKS.iter().for_each(|check| check(Build::Windows));
    let failed = run(Build::Windows, "fails", Some(EXCEEDED));
    assert_eq!(failed.status.code(), Some(7), "{failed:#?}");
    let unseen = run_with_library(Build::Windows, "kept_and_exits_unseen");
    assert_eq!(unseen.status.code(), Some(3), "{unseen:#?}");
    assert!(
        matches!(unseen.complaints()[..], [line] if line.contains("Windows ended")),
        "{unseen:#?}"
    );
}
