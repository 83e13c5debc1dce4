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

const CHECKS: [fn(Build); 4] = [
    tells_sleep_from_compute,
    reports_on_control_c_unless_the_host_handles_it,
    checks_the_budget_at_an_exit,
    keeps_the_last_error,
];

#[test]
fn on_a_unix() {
    CHECKS.iter().for_each(|check| check(Build::Portable));
}

#[test]
#[ignore = "needs Wine, and a standard library for Windows"]
fn on_windows() {
    CHECKS.iter().for_each(|check| check(Build::Windows));
    assert_eq!(run(Build::Windows, "fails", Some(EXCEEDED)).status.code(), Some(7));
}
