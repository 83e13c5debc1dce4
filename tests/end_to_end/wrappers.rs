//! Channels, joins and parking_lot's objects get their rows, their counts and their causes.

use pdbg::report::{Object, ObjectKind, Report};

use crate::harness::{Build, Rows, Run, run};

/// As in the fixture.
const ROUNDS: u64 = 20;

/// The row that is known by the line which the fixture printed after `key`.
fn at_line<'a>(report: &'a Report, run: &Run, key: &str) -> &'a Object {
    let line = run.printed(key);
    let found = report
        .objects
        .iter()
        .find(|object| object.file.ends_with("wrappers.rs") && u64::from(object.line) == line);
    found.unwrap_or_else(|| panic!("no object at line {line}"))
}

/// Checks that most waiting at `object` is charged to `slow`, and returns the probe that waited.
#[track_caller]
fn waiter_for_slow<'a>(report: &'a Report, object: &Object, kind: ObjectKind) -> &'a str {
    assert_eq!(object.kind, kind);
    assert!(object.waits > 0, "{object:?}");
    let classes = report.waits.iter().filter(|class| class.object == object.name);
    let longest = classes.max_by_key(|class| class.wait_ns).unwrap();
    assert_eq!(longest.causes[0].probe, "wrappers::slow", "{longest:#?}");
    &longest.waiter
}

#[track_caller]
fn check_pipeline(scenario: &str, waiter: &str) {
    let report = run("wrappers", scenario).report();
    let channel = report.object("items");
    assert_eq!(report.objects.iter().filter(|row| row.kind == ObjectKind::Channel).count(), 1);
    assert_eq!(channel.operations, 2 * ROUNDS);
    let found = waiter_for_slow(&report, channel, ObjectKind::Channel);
    assert!(found.ends_with(waiter), "{found}");
}

#[test]
fn an_empty_channel_is_charged_to_its_producer() {
    check_pipeline("channel_empty", "receive");
}

#[test]
fn a_full_channel_is_charged_to_its_consumer() {
    check_pipeline("channel_full", "send");
}

#[test]
fn a_rendezvous_is_charged_to_whichever_end_is_late() {
    check_pipeline("rendezvous_early", "send");
    check_pipeline("rendezvous_late", "receive");
}

#[test]
fn a_disconnection_is_charged_to_the_last_sender() {
    let report = run("wrappers", "last_sender").report();
    waiter_for_slow(&report, report.object("items"), ObjectKind::Channel);
}

#[track_caller]
fn check_join(build: Build, scenario: &str, joins: u64) {
    let run = build.fixture("wrappers", scenario).env("PDBG_REPORT", "full").run();
    let report = run.report();
    let join = at_line(&report, &run, "line");
    assert_eq!(join.operations, joins);
    waiter_for_slow(&report, join, ObjectKind::Join);
}

#[test]
fn a_join_is_charged_to_its_thread() {
    check_join(Build::Enabled, "join", ROUNDS);
}

#[test]
fn so_is_the_join_of_a_thread_that_panics() {
    check_join(Build::Enabled, "join_panic", 1);
}

#[test]
fn a_scope_is_charged_to_its_last_thread() {
    check_join(Build::Enabled, "scope", ROUNDS);
}

#[test]
fn joins_need_no_help_from_the_platform() {
    check_join(Build::Portable, "join", ROUNDS);
    check_join(Build::Portable, "scope", ROUNDS);
}

#[test]
fn a_mutex_is_charged_to_what_ran_under_its_mapped_guard() {
    let report = run("wrappers", "lock").report();
    assert_eq!(report.object("journal").operations, 2 * ROUNDS);
    waiter_for_slow(&report, report.object("journal"), ObjectKind::Mutex);
}

#[test]
fn an_upgrade_is_charged_to_the_reader() {
    let report = run("wrappers", "upgrade").report();
    assert_eq!(report.object("table").operations, 2 * ROUNDS);
    waiter_for_slow(&report, report.object("table"), ObjectKind::RwLock);
}

#[test]
fn a_condvar_is_charged_to_its_notifier() {
    let report = run("wrappers", "condvar").report();
    let ready = report.object("ready");
    assert_eq!(ready.operations, ROUNDS + ready.waits);
    assert_eq!(report.object("count").operations, 2 * ROUNDS);
    waiter_for_slow(&report, ready, ObjectKind::Condvar);
}

#[test]
fn operations_and_waits_are_exact() {
    let run = run("wrappers", "counts");
    let report = run.report();
    let counts = |object: &Object| (object.operations, object.waits);
    // Two sends, two receives, and one that timed out.
    assert_eq!(counts(report.object("channel")), (5, 1));
    // One before `unlocked`, one inside and one after. The wait that gave up got nothing.
    assert_eq!(counts(report.object("mutex")), (3, 1));
    assert_eq!(counts(report.object("reentrant")), (3, 0));
    // Neither an upgrade nor a downgrade is an acquisition.
    assert_eq!(counts(report.object("rwlock")), (2, 2));
    assert_eq!(counts(report.object("lock")), (1, 0));
    assert_eq!(counts(report.object("condvar")), (3, 1));
    assert_eq!(counts(at_line(&report, &run, "finished")), (1, 0));
    assert_eq!(counts(at_line(&report, &run, "joined")), (1, 0));

    let made_by_std = at_line(&report, &run, "used");
    assert!(made_by_std.name.contains("Vec<u16>"), "{made_by_std:?}");
    assert_eq!(counts(made_by_std), (2, 0));
}

#[test]
fn a_disabled_build_does_the_same_and_reports_nothing() {
    let disabled = Build::Disabled.fixture("wrappers", "counts").run();
    assert!(disabled.status.success(), "{disabled:#?}");
    assert_eq!((disabled.stderr.as_str(), &disabled.json), ("", &None));
    assert_eq!(disabled.stdout, run("wrappers", "counts").stdout);
}
