//! Every ending gives a report, and keeps the host's status and output.

use std::os::unix::process::ExitStatusExt;

use pdbg::Report;
use pdbg::report::ObjectKind;

use crate::harness::{Build, Rows, unchanged, unchanged_with};

const EXITS: [&str; 6] =
    ["returns", "exits", "exits_from_a_thread", "exits_on_a_small_stack", "holds_stderr", "panics"];
const SIGNALS: [&str; 3] = ["interrupted", "terminated", "aborts"];

fn ends_whole(build: Build, scenario: &str) -> Report {
    let report = unchanged(build, "endings", scenario);
    assert_eq!(report.probe("endings::work").calls, 3, "{scenario}");
    report
}

#[test]
fn by_return_panic_or_exit() {
    for scenario in EXITS {
        ends_whole(Build::Enabled, scenario);
    }
}

#[test]
fn by_a_signal() {
    for scenario in SIGNALS {
        ends_whole(Build::Enabled, scenario);
    }
}

#[test]
fn by_a_stack_overflow() {
    ends_whole(Build::Enabled, "overflows_its_stack");
}

#[test]
fn inside_a_probe_that_keeps_its_time() {
    let report = ends_whole(Build::Enabled, "exits_from_a_thread");
    assert!(report.probe("endings::inside").total.running_ns() > 10_000_000);
    assert_eq!(report.object("held").operations, 1);
}

#[test]
fn by_a_signal_to_a_thread_that_takes_snapshots() {
    (0..8).for_each(|_| _ = ends_whole(Build::Enabled, "terminated_in_snapshots"));
}

#[test]
fn while_another_thread_takes_snapshots() {
    (0..8).for_each(|_| _ = ends_whole(Build::Enabled, "exits_during_snapshots"));
}

#[test]
fn with_threads_still_running_and_waiting() {
    let report = ends_whole(Build::Enabled, "leaves_threads");
    assert_eq!(report.threads.len(), 4);
    assert!(report.probe("endings::spin").calls > 0);
    for object in ["never released", "never notified"] {
        assert!(report.object(object).wait_ns > 50_000_000, "{object}");
    }
}

#[test]
fn a_thread_may_call_pthread_exit() {
    assert_eq!(ends_whole(Build::Enabled, "thread_exits").threads.len(), 2);
}

#[test]
fn a_thread_may_be_cancelled_inside_an_override() {
    for build in [Build::Enabled, Build::Debug, Build::AbortLto] {
        ends_whole(build, "threads_are_cancelled");
    }
}

#[test]
fn the_main_thread_may_end_first() {
    for scenario in ["pthread_exit", "system_call"] {
        let report = unchanged(Build::Enabled, "bare", scenario);
        assert_eq!((&*report.program, report.probe("bare::late").calls), ("bare", 1));
    }
}

#[test]
fn a_forked_child_leaves_its_parents_report_alone() {
    for (build, reports) in [(Build::Enabled, 2), (Build::Portable, 1), (Build::Static, 2)] {
        let run = unchanged_with(build, "endings", "forks", |fixture| fixture);
        assert_eq!(run.stderr.matches("pdbg  ").count(), reports, "{build:?}");
        assert_eq!(run.report().probe("endings::work").calls, 3);
    }
}

#[test]
fn other_programs_can_be_run() {
    ends_whole(Build::Enabled, "runs_programs");
}

#[test]
fn in_passive_mode() {
    for scenario in EXITS.into_iter().chain(["leaves_threads", "forks"]) {
        let passive = |fixture: crate::harness::Fixture| fixture.env("PDBG", "passive");
        let run = unchanged_with(Build::Enabled, "endings", scenario, passive);
        assert_eq!(run.report().probe("endings::work").calls, 3, "{scenario}");
    }
}

#[test]
fn with_the_portable_back_end() {
    for scenario in EXITS.into_iter().chain(["leaves_threads", "interrupted", "terminated"]) {
        ends_whole(Build::Portable, scenario);
    }
}

#[test]
fn when_linked_statically() {
    for scenario in EXITS.into_iter().chain(SIGNALS).chain(["thread_exits", "runs_programs"]) {
        ends_whole(Build::Static, scenario);
    }
}

#[test]
fn under_fat_lto() {
    for scenario in ["returns", "terminated", "overflows_its_stack", "runs_programs"] {
        ends_whole(Build::AbortLto, scenario);
    }
    let threads = ends_whole(Build::AbortLto, "leaves_threads").threads;
    assert_eq!(threads.len(), 4);
}

#[test]
fn a_panic_that_aborts_gives_a_report() {
    let run = Build::AbortLto.fixture("endings", "panics").run();
    assert_eq!((run.status.signal(), &*run.stdout), (Some(libc::SIGABRT), "worked\n"));
    assert_eq!(run.report().probe("endings::work").calls, 3);
}

#[test]
fn pthread_exit_is_not_taken_for_a_panic_that_aborts() {
    ends_whole(Build::AbortLto, "thread_exits");
}

#[test]
fn hidden_waits_are_seen_under_fat_lto_and_in_a_static_program() {
    for build in [Build::AbortLto, Build::Static] {
        sees_a_plain_lock(build);
    }
}

pub(super) fn sees_a_plain_lock(build: Build) {
    let report = ends_whole(build, "waits_at_a_plain_lock");
    assert_eq!(report.waits[0].causes[0].probe, "endings::waits_at_a_plain_lock/nap", "{build:?}");
    let slept = report.kernel.iter().find(|call| call.name.ends_with("nanosleep"));
    assert!(
        slept.is_some_and(|call| call.blocked_ns > 250_000_000),
        "{build:?}: {:#?}",
        report.kernel
    );
    let main = report.functions.iter().find(|function| function.name == "endings::main").unwrap();
    assert!(main.total.blocked_ns > 250_000_000, "{build:?}: {main:#?}");
    let stacks = &report.stacks;
    assert!(
        stacks.complete > stacks.samples / 2,
        "{build:?}: {} of {}",
        stacks.complete,
        stacks.samples
    );
    let objects = ends_whole(build, "thread_exits").objects;
    assert!(objects.iter().any(|object| object.kind == ObjectKind::Join), "{build:?}");
}
