//! `PDBG_WINDOW`, and files that are rewritten while the program runs.

use std::fs;

use pdbg::Report;

use crate::harness::{Build, Fixture, Rows};

const SECOND: u64 = 1_000_000_000;

fn running(scenario: &str) -> Fixture {
    let fixture = Build::Enabled.fixture("windows", scenario);
    fixture.env("PDBG_WINDOW", "1s").env("PDBG_EVERY", "50ms").env("PDBG_REPORT", "none")
}

fn read(fixture: &Fixture, name: &str) -> String {
    fs::read_to_string(fixture.directory.join(name)).unwrap()
}

fn saved(fixture: &Fixture, name: &str) -> Report {
    serde_json::from_str(&read(fixture, name)).unwrap()
}

/// Far wider than the quarter that is promised, since the collector may be kept from its core.
fn is_about_a_second(nanos: u64) -> bool {
    (SECOND / 2..SECOND * 3 / 2).contains(&nanos)
}

#[test]
fn a_fault_comes_and_goes_while_the_counters_go_on() {
    let mut fixture = running("phases").env("PDBG_PROMETHEUS", "metrics.prom");
    let run = fixture.run();
    assert!(is_about_a_second(run.printed("snapshot")) && !run.report().ongoing);

    let phases = ["before", "during", "after"];
    let reports = phases.map(|phase| saved(&fixture, &format!("{phase}.json")));
    let names_the_lock = |report: &Report| report.findings.iter().any(|it| it.subject == "index");
    assert_eq!(reports.each_ref().map(names_the_lock), [false, true, false]);
    for report in &reports {
        assert!(report.ongoing && is_about_a_second(report.wall_ns));
        let account: u64 = report.capacity.iter().map(|row| row.ns).sum();
        assert!(account.abs_diff(report.wall_ns * u64::from(report.cores)) < SECOND / 1_000);
        assert!(report.requests[0].count <= 3 * report.wall_ns / 5_000_000 + 3);
    }

    let counts = phases.map(|phase| {
        let metrics = read(&fixture, &format!("{phase}.prom"));
        let line = metrics.lines().find(|it| it.starts_with("pdbg_request_duration_seconds_count"));
        line.unwrap().rsplit(' ').next().unwrap().parse::<u64>().unwrap()
    });
    assert!(counts.is_sorted() && counts[2] > 2 * reports[2].requests[0].count, "{counts:?}");
}

#[test]
fn a_call_or_wait_that_began_before_counts_for_its_part() {
    let report = running("began_before").run().report();
    assert!(is_about_a_second(report.wall_ns) && report.window_start_ns > Some(SECOND));
    let holds = report.probe("windows::began_before/holds").total.total_ns();
    for part in [holds, report.object("held").wait_ns] {
        assert!((report.wall_ns / 2..=report.wall_ns).contains(&part), "{part}");
    }
    assert_eq!(report.waits[0].causes[0].probe, "windows::began_before/holds");
    assert!(report.probes.iter().all(|probe| !probe.name.ends_with("early")));
}

#[test]
fn a_budget_is_of_the_whole_run() {
    let mut fixture = running("began_before").env("PDBG_BUDGET", "budget.toml");
    fs::write(fixture.directory.join("budget.toml"), "[run]\nmax_wall = \"2s\"").unwrap();
    let run = fixture.run();
    assert!(run.status.code() == Some(1) && run.report().wall_ns < 2 * SECOND, "{run:?}");
}

#[test]
fn a_removed_directory_gets_one_line_and_is_used_again() {
    let mut fixture = running("loses_its_directory").env("PDBG_JSON", "out/report.json");
    fs::create_dir(fixture.directory.join("out")).unwrap();
    let run = fixture.run();
    assert!(run.status.success() && run.complaints().len() == 1, "{run:?}");
    assert!(!saved(&fixture, "out/report.json").ongoing);
}

#[test]
fn a_write_that_fails_half_way_leaves_the_last_file() {
    let mut fixture = running("fills_the_disk");
    let run = fixture.run();
    assert!(run.status.success() && run.complaints().len() == 1, "{run:?}");
    assert!(run.report().ongoing);
    assert_eq!(fs::read_dir(&fixture.directory).unwrap().count(), 3, "no scratch file is left");
}

#[test]
fn no_reader_sees_half_a_file() {
    let mut fixture = running("reads_while_written").env("PDBG_EVERY", "10ms");
    assert!(fixture.run().status.success());
    assert!((0..20).all(|version| saved(&fixture, &format!("{version}.read")).ongoing));
}
