//! A program for musl, which is linked statically unless it says otherwise. `.ci/run musl` runs these.

use super::{bystanders, endings, sandboxes};
use crate::harness::{Build, Rows, unchanged, unchanged_with};

#[test]
#[ignore = "needs a standard library for musl"]
fn it_runs_and_ends_as_any_other() {
    for scenario in ["returns", "exits_from_a_thread", "panics", "terminated", "aborts", "forks"] {
        let report = unchanged(Build::Musl, "endings", scenario);
        assert_eq!(report.probe("endings::work").calls, 3, "{scenario}");
    }
    for scenario in ["exits", "aborts", "terminated"] {
        unchanged_with(Build::Musl, "bystanders", scenario, bystanders::slow_report).report();
    }
    for (program, scenario) in [
        ("bystanders", "destructor_waits"),
        ("bystanders", "flush_waits"),
        ("signals", "signalfd"),
        ("signals", "ppoll"),
        ("sandbox", "namespaces"),
        ("sandbox", "allows_little"),
        ("stacks", "small_threads"),
        ("stacks", "small_alternate_stack"),
    ] {
        assert!(unchanged(Build::Musl, program, scenario).recorded);
    }
    let run = unchanged_with(Build::Musl, "allocator", "refuses_the_collector", |fixture| fixture);
    assert_eq!(run.complaints().len(), 1);
}

#[test]
#[ignore = "needs a standard library for musl"]
fn it_has_whole_stacks_and_hidden_waits() {
    endings::sees_a_plain_lock(Build::Musl);
    let found = &Build::Musl.fixture("account", "small_writes").run().report().findings[0];
    assert!(found.subject == "write" && found.remedy.contains("BufWriter"), "{found:#?}");
}

#[test]
#[ignore = "needs a standard library for musl"]
fn a_filter_that_forbids_any_one_call() {
    sandboxes::survives_any_one_forbidden_call(Build::Musl, Build::Musl, "off");
}
