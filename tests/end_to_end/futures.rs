//! A probed future is one call, and is charged for each poll on the thread that makes it.

use pdbg::Report;
use pdbg::report::{Call, Time};

use crate::harness::{Build, Rows, run};

const TASK: &str = "futures::task";
const INNER: &str = "futures::task/inner";
const BETWEEN: &str = "futures::between";

/// The scenarios work for amounts of CPU time, which losing a core does not change.
#[track_caller]
fn assert_ran(time: Time, millis: u64) {
    let ran = time.running_ns() / 1_000_000;
    assert!((millis * 2 / 3..=millis * 3 / 2).contains(&ran), "{ran} ms, not {millis}");
}

fn depth(tree: &[Call], probe: &str) -> Vec<u32> {
    tree.iter().filter(|call| call.probe == probe).map(|call| call.depth).collect()
}

fn reliable(scenario: &str) -> Report {
    let report = run("futures", scenario).report();
    assert!(report.probes.iter().all(|probe| !probe.unreliable));
    report
}

#[test]
fn time_suspended_is_apart_from_time_running() {
    let report = reliable("suspended");
    for probe in [TASK, INNER].map(|name| report.probe(name)) {
        assert_eq!(probe.calls, 1);
        assert_ran(probe.total, 40);
        assert!(probe.suspended_ns >= 350_000_000);
        assert!(probe.suspended_ns + probe.total.total_ns() <= report.wall_ns);
    }
    assert_eq!(depth(&report.call_tree, INNER), [2]);
    assert_eq!(depth(&report.call_tree, BETWEEN), [1]);
}

#[test]
fn each_poll_is_charged_to_its_thread() {
    let report = reliable("moves");
    assert_eq!((report.probe(TASK).calls, report.probe(INNER).calls), (1, 1));
    for thread in ["first", "second"] {
        let inner = report.thread(thread).call_tree.iter().find(|call| call.probe == INNER);
        assert_ran(inner.unwrap().total, 20);
    }
}

#[test]
fn interleaved_futures_keep_their_own_time() {
    let report = reliable("interleaved");
    assert_eq!((report.probe(INNER).calls, report.probe("futures::other").calls), (2, 1));
    assert_ran(report.probe(INNER).total, 80);
    assert_ran(report.probe("futures::other").total, 120);
    assert_eq!(depth(&report.call_tree, "futures::other"), [1]);
}

#[test]
fn a_cancelled_future_counts_if_it_began_and_leaves_its_canceller_in_place() {
    let report = reliable("cancelled");
    assert_eq!(report.probe(TASK).calls, 1);
    assert_ran(report.probe(TASK).total, 20);
    assert_eq!(depth(&report.call_tree, BETWEEN), [2]);
}

#[test]
fn a_future_may_cancel_another_that_is_inside_the_same_probes() {
    let report = reliable("cancels_its_like");
    assert_eq!(report.probe("futures::around/open").calls, 2);
    assert_ran(report.probe("futures::around/open").total, 60);
    assert_eq!(depth(&report.call_tree, BETWEEN), [4]);
}

#[test]
fn iterations_are_exact_across_threads_and_cancellation() {
    let report = reliable("loops");
    let rounds = report.probe("futures::count_to/rounds");
    assert_eq!((rounds.calls, rounds.iterations), (2, Some(10_007)));
}

#[test]
fn a_bare_scope_across_an_await_is_counted_and_marked() {
    let report = run("futures", "bare_scope").report();
    let scopes = report.probes.iter().filter(|probe| probe.name != BETWEEN);
    assert_eq!(
        scopes.map(|probe| (probe.calls, probe.unreliable)).collect::<Vec<_>>(),
        [(1, true); 2]
    );
    assert!(!report.probe(BETWEEN).unreliable);
    assert_eq!(depth(&report.call_tree, BETWEEN), [1]);
}

#[test]
fn a_thread_can_first_be_seen_in_the_middle_of_a_poll() {
    let report =
        Build::Enabled.fixture("futures", "first_contact").env("PDBG", "passive").run().report();
    assert_eq!(report.probe("futures::first_contact/rounds").iterations, Some(200_000));
    assert_eq!(report.probe("futures::first_contact/idle").calls, 200_000);
    assert_eq!(depth(&report.call_tree, "futures::first_contact/idle"), [1]);
}
