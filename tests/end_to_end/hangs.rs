//! Deadlocks, and who is still waiting at the end.

use std::os::unix::process::ExitStatusExt;

use pdbg::Report;
use pdbg::report::{Confidence, Finding, FindingKind};

use crate::harness::Build;

fn interrupted(build: Build, scenario: &str) -> Report {
    let run = build.fixture("hangs", scenario).env("PDBG_REPORT", "full").run();
    assert_eq!(run.status.signal(), Some(libc::SIGINT), "{run:#?}");
    run.report()
}

/// The place of the line that ends with `comment`, as a report gives it.
fn place(comment: &str) -> String {
    let mut lines = include_str!("../fixtures/src/bin/hangs.rs").lines();
    format!("hangs.rs:{}", 1 + lines.position(|line| line.ends_with(comment)).unwrap())
}

#[track_caller]
fn assert_deadlock(report: &Report, confidence: Confidence, words: &[&str]) {
    let Finding { kind, message, .. } = &report.findings[0];
    assert_eq!((*kind, report.findings[0].confidence), (FindingKind::Deadlock, confidence));
    assert_eq!(words.iter().find(|&word| !message.contains(word)), None, "{message}");
}

fn has_deadlock(report: &Report) -> bool {
    report.findings.iter().any(|finding| finding.kind == FindingKind::Deadlock)
}

#[test]
fn a_cycle_at_wrappers_names_each_thread_lock_and_line() {
    let report = interrupted(Build::Enabled, "wrappers");
    let places = ["payer", "auditor"].map(|it| place(&format!("The {it} waits at a wrapper.")));
    let names = ["at journal", "held by auditor", "at accounts", "held by payer"];
    assert_deadlock(&report, Confidence::Measured, &names);
    assert_deadlock(&report, Confidence::Measured, &[&places[0], &places[1]]);
}

#[test]
fn a_thread_may_wait_for_itself_or_for_one_that_it_joins() {
    let report = interrupted(Build::Enabled, "locked_twice");
    assert_deadlock(&report, Confidence::Measured, &["itself", "at cache", "held by filler"]);
    let report = interrupted(Build::Enabled, "joins_a_waiter");
    assert_deadlock(&report, Confidence::Measured, &["held by parent", "joining child"]);
}

#[test]
fn at_stds_locks_it_is_suspected() {
    for build in [Build::Enabled, Build::Preloaded] {
        let words = ["payer, for", "auditor, for"];
        assert_deadlock(&interrupted(build, "std_locks"), Confidence::Suspected, &words);
    }
}

#[test]
fn cs_locks_tell_their_holders() {
    for build in [Build::Enabled, Build::Preloaded] {
        let words = ["held by payer", "held by auditor"];
        assert_deadlock(&interrupted(build, "c_locks"), Confidence::Measured, &words);
    }
}

#[test]
fn idle_pools_are_no_hang() {
    for build in [Build::Enabled, Build::Preloaded] {
        let report = interrupted(build, "idle_pools");
        assert!(report.findings.is_empty() && report.waiting.iter().all(|row| row.idle));
        assert!(report.waiting.iter().map(|row| row.count).sum::<u64>() >= 9);
    }
}

#[test]
fn waiters_for_a_holder_at_work_are_listed_and_no_deadlock() {
    let report = interrupted(Build::Enabled, "slow_holder");
    assert!(!has_deadlock(&report));
    let row = &report.waiting[0];
    assert!(!row.idle && row.count == 2 && row.waited_ns > 500_000_000, "{row:?}");
}

#[test]
fn tasks_deadlock_too_and_idle_ones_do_not() {
    let report = |scenario| Build::Enabled.example("tasks", scenario).run().report();
    let words = ["task tasks::pay", "task tasks::audit", "tasks.rs:"];
    assert_deadlock(&report("deadlocked"), Confidence::Suspected, &words);
    let idle = report("idle");
    assert!(idle.findings.is_empty() && idle.waiting.iter().any(|row| row.tasks && row.count == 3));
}
