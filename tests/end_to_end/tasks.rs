//! The waits of tasks on real executors, and the spans of `tracing`.

use pdbg::Report;
use pdbg::report::{FindingKind, ProbeKind};

use crate::harness::{Build, Rows, Run};

fn run(build: Build, program: &str, scenario: &str) -> Run {
    let run = build.example(program, scenario).env("PDBG_REPORT", "full").run();
    assert!(run.status.success() && run.complaints().is_empty(), "{run:#?}");
    run
}

/// The report of a run that printed what the disabled build does.
fn unchanged(program: &str, scenario: &str) -> Report {
    let [plain, probed] = [Build::Disabled, Build::Enabled].map(|it| run(it, program, scenario));
    assert_eq!(probed.stdout, plain.stdout);
    probed.report()
}

#[test]
fn combinators_and_timeouts_poll_as_often_as_without_probes() {
    let report = unchanged("tasks", "combinators");
    let ask = report.probe("tasks::ask");
    assert_eq!((ask.calls, ask.percentiles.unwrap().timed), (52, 52));
    assert!(report.probes.iter().all(|probe| !probe.unreliable));
}

#[test]
fn aborted_holders_and_waiters_lose_no_wake() {
    let report = unchanged("tasks", "cancellation");
    assert_eq!(report.probe("tasks::hold_for_ever").calls, 50);
    assert!(report.probes.iter().all(|probe| !probe.unreliable));
}

/// Forty readers each wait for about 40 ms.
fn assert_names_the_holder(scenario: &str) {
    let report = run(Build::Enabled, "tasks", scenario).report();
    let source = include_str!("../fixtures/examples/tasks.rs");
    let line = 1 + source.lines().position(|line| line.ends_with("// The wait.")).unwrap();
    let wait = &report.task_waits[0];
    assert_eq!((&*wait.object, &*wait.waiter), ("mutex", "tasks::read"));
    // The fixtures have no debug information, so the line is that of the probe.
    assert!(wait.file.ends_with("tasks.rs") && line.abs_diff(wait.line as usize) <= 1, "{wait:?}");
    assert!(wait.waits >= 20 && wait.wait_ns >= 800_000_000, "{wait:?}");
    assert_eq!(wait.causes[0].probe, "tasks::refresh");
    assert!(wait.causes[0].ns.unsigned_abs() > wait.wait_ns / 2, "{wait:?}");
    let found = report.findings.iter().find(|it| it.kind == FindingKind::LockContention);
    assert_eq!(found.map(|it| &*it.probe), Some("tasks::refresh"));
}

#[test]
fn a_mutex_held_across_an_await_names_its_holder_on_tokios_workers() {
    assert_names_the_holder("held_on_workers");
}

#[test]
fn a_mutex_held_across_an_await_names_its_holder_on_one_thread() {
    assert_names_the_holder("held_on_one_thread");
}

#[test]
fn a_mutex_held_across_an_await_names_its_holder_on_async_executor() {
    assert_names_the_holder("held_on_async_executor");
}

#[test]
fn a_budget_holds_whole_calls_and_polls_apart() {
    let fixture = Build::Enabled.example("tasks", "slow_call");
    let budget = "[probe.'tasks::fetch']\nmax_p99 = '5ms'\nmax_poll_p99 = '5ms'";
    std::fs::write(fixture.directory.join("pdbg.toml"), budget).unwrap();
    let run = fixture.env("PDBG_BUDGET", "pdbg.toml").run();
    assert_eq!(run.status.code(), Some(1), "{run:#?}");
    assert!(run.stderr.contains("over max_p99") && !run.stderr.contains("over max_poll_p99"));
    let report = run.report();
    report.assert_budget("probe.'tasks::fetch'.max_poll_p99 = '5ms'");
    assert!(report.probe("tasks::fetch").percentiles.unwrap().p50_ns >= 55_000_000);
}

#[test]
fn spans_are_probes_and_a_field_makes_one_a_request() {
    let report = run(Build::Enabled, "spans", "requests").report();
    for (name, calls) in [("handle", 100), ("parse", 100), ("query", 100), ("retry", 10)] {
        let probe = report.probe(&format!("spans::{name}"));
        assert_eq!((probe.kind, probe.calls, probe.unreliable), (ProbeKind::Span, calls, false));
    }
    assert!(report.probe("spans::retry").suspended_ns >= 900_000_000);
    let [request] = &report.requests[..] else { panic!("{:?}", report.requests) };
    assert_eq!((&*request.name, request.count), ("spans::handle", 100));
    assert!(request.percentiles.unwrap().p99_ns >= 90_000_000);
    assert_eq!(request.tail[0].probe, "spans::retry");
    let label = request.slowest[0].label.as_deref().unwrap();
    assert!(label.starts_with("GET /item/") && label.ends_with('9'), "{label}");
}

#[test]
fn a_span_ends_at_its_last_exit_though_a_child_keeps_it_open() {
    let report = run(Build::Enabled, "spans", "outlived").report();
    let of = report.requests[0].percentiles.unwrap();
    assert!(of.timed == 5 && of.p50_ns < 150_000_000, "{of:?}");
    assert!(report.probe("spans::background").percentiles.unwrap().p50_ns > 250_000_000);
}

#[test]
fn other_layers_see_what_they_saw_before() {
    for build in [Build::Disabled, Build::Enabled] {
        let stdout = run(build, "spans", "beside_other_layers").stdout;
        for (index, pair) in stdout.split_terminator("\n\n").enumerate() {
            let (without, with) = pair.split_once("\n== with\n").unwrap();
            assert_eq!(without.strip_prefix("== without\n"), Some(with), "{build:?}, pair {index}");
        }
    }
}

#[test]
fn spans_may_be_left_out_of_order_or_never_and_entered_on_many_threads() {
    let report = unchanged("spans", "out_of_order");
    assert_eq!(report.probe("spans::shared").calls, 1);
    let after = report.call_tree.iter().find(|call| call.probe == "spans::after").unwrap();
    assert_eq!((after.depth, after.calls), (1, 1));
}
