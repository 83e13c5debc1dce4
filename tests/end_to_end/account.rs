//! What the kernel's clocks and the stacks show reaches the account, and the rules that read it.

use pdbg::report::FindingKind::{self, FineGrained, IoBound, SystemOverhead};
use pdbg::report::{CoreUse, Finding};

use crate::harness::run;

/// A finding has this kind, in the fixture's function of the scenario's name.
#[track_caller]
fn finding(scenario: &str, kind: FindingKind) -> Finding {
    let findings = run("account", scenario).report().findings;
    let is_it = |found: &&Finding| {
        found.kind == kind && found.function.as_ref().is_some_and(|it| it.ends_with(scenario))
    };
    findings.iter().find(is_it).unwrap_or_else(|| panic!("no {kind:?}: {findings:#?}")).clone()
}

#[test]
fn a_message_for_each_tiny_item_is_fine_grained() {
    assert_eq!(finding("tiny_messages", FineGrained).subject, "a channel");
}

#[test]
fn a_mapping_for_each_call_is_the_kernels_time() {
    assert!(finding("mappings", SystemOverhead).remedy.contains("reuse"));
}

#[test]
fn a_system_call_for_each_byte_is_to_be_buffered() {
    let found = finding("small_writes", SystemOverhead);
    assert!(found.subject == "write" && found.remedy.contains("BufWriter"), "{found:#?}");
}

#[test]
fn a_slow_reader_sets_the_pace_and_no_gain_is_claimed() {
    let found = finding("full_pipe", IoBound);
    assert_eq!((&*found.subject, found.speedup), ("a pipe", None));
}

#[test]
fn a_stop_of_the_process_is_taken_and_not_blocked() {
    let stop = 800_000_000;
    // A stop that begins while the collector is at work goes unseen, which a busy machine makes likelier.
    let report = std::iter::repeat_with(|| run("account", "stopped").report())
        .take(5)
        .find(|report| report.capacity_ns(CoreUse::Taken) > stop / 2 * u64::from(report.cores))
        .expect("a run in which the stop was seen");
    assert!(report.probes[0].own.blocked_ns < stop / 4, "{:#?}", report.probes[0]);
}

#[test]
fn a_main_thread_on_one_core_leaves_the_others_to_its_workers() {
    let run = run("account", "pinned_main");
    let report = run.report();
    assert_eq!(u64::from(report.cores), run.printed("cores"));
    let sum: u64 = report.capacity.iter().map(|row| row.ns).sum();
    assert!(sum.abs_diff(report.wall_ns * u64::from(report.cores)) < sum / 50);
}
