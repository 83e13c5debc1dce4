//! The work of threads, rayon and tokio is charged to the code that launched it.

use pdbg::Report;
use pdbg::report::{FindingKind, Time};

use crate::harness::{Build, Rows, Run};

fn run(scenario: &str) -> Run {
    let run = Build::Enabled.example("runtimes", scenario).env("PDBG_REPORT", "full").run();
    assert!(run.status.success(), "{run:#?}");
    run
}

/// The scenarios work for amounts of CPU time, which losing a core does not change.
#[track_caller]
fn assert_ran(time: Time, millis: u64) {
    let ran = time.running_ns() / 1_000_000;
    assert!((millis * 2 / 3..=millis * 3 / 2).contains(&ran), "{ran} ms, not {millis}");
}

fn found(report: &Report, kind: FindingKind) -> Vec<&str> {
    let findings = report.findings.iter().filter(|finding| finding.kind == kind);
    let mut probes: Vec<_> = findings.map(|finding| finding.probe.as_str()).collect();
    probes.sort_unstable();
    probes
}

#[test]
fn rayons_work_goes_to_its_statement_with_no_call_and_by_worker() {
    let run = run("launches");
    let report = run.report();
    for label in ["closure", "function", "join", "scope"] {
        let probe = report.probe(&format!("runtimes::launches::all/{label}"));
        assert_eq!((probe.calls, probe.percentiles.unwrap().timed), (1, 1), "{label}");
        assert_ran(probe.total, 100);
        let by_workers = probe.workers.iter().filter(|worker| worker.thread.starts_with("worker-"));
        let by_workers: u64 = by_workers.map(|worker| worker.time.running_ns()).sum();
        assert!(by_workers > probe.total.running_ns() / 10 * 9, "{label}");
    }
    assert_ran(report.probe("runtimes::launches::all").total, 400);
    assert_ran(report.call_tree[0].own, 100);
    assert_eq!(report.probe("runtimes::item").calls, 50);
    assert!(run.stderr.contains("Launched work, by thread"));
}

#[test]
fn a_threads_work_goes_to_the_statement_that_started_it() {
    let report = run("threads").report();
    for (label, threads) in [("std", 2), ("named", 2), ("scoped", 3), ("here", 0)] {
        let probe = report.probe(&format!("runtimes::threads/{label}"));
        assert_eq!((probe.calls, probe.workers.len()), (1, threads), "{label}");
        assert_ran(probe.total, 50);
    }
    assert_ran(report.call_tree[0].own, 50);
}

#[test]
fn a_stolen_job_is_not_charged_to_the_probe_that_waited() {
    let report = run("steals").report();
    assert_ran(report.probe("runtimes::steals::other/jobs").total, 100);
    assert!(report.probe("runtimes::steals::waits").total.running_ns() < 30_000_000);
    assert_eq!(report.probe("runtimes::item").calls, 50);
}

#[test]
fn an_uneven_loop_is_an_imbalance_at_its_statement() {
    for scenario in ["uneven", "uneven_inside"] {
        let report = run(scenario).report();
        let sweep = report.probe("runtimes::rounds/sweep");
        assert_eq!(found(&report, FindingKind::LoadImbalance), [&sweep.name], "{scenario}");
        assert_eq!(report.findings[0].line, sweep.line);
    }
}

#[test]
fn a_profile_has_its_own_jobs_in_a_shared_pool_and_no_others() {
    let run = run("profiles");
    assert_eq!(["alone", "beside", "apart"].map(|profile| run.printed(profile)), [30, 40, 1]);
}

#[test]
fn a_task_that_blocks_its_worker_is_named() {
    let blocking = |scenario| {
        let report = run(scenario).report();
        found(&report, FindingKind::InappropriateSync).join(" ")
    };
    assert_eq!(blocking("blocks"), "runtimes::fetch runtimes::receives");
    assert_eq!(blocking("blocks_the_only_thread"), "runtimes::fetch");
    assert_eq!(blocking("offloads"), "");
}
