//! Allocations, the names of data, and shared cache lines, on real threads.

use pdbg::report::{Data, DataKind, Pattern, Report, Sharing};

use crate::harness::{Build, Rows, run, unchanged};

fn data<'a>(report: &'a Report, name: &str) -> &'a Data {
    let found = report.data.iter().find(|data| data.name.starts_with(name));
    found.unwrap_or_else(|| panic!("no data {name}"))
}

#[test]
fn allocations_are_exact_and_leave_out_pdbgs_own() {
    for mode in ["on", "passive"] {
        let run = Build::Enabled.fixture("data", "allocations").env("PDBG", mode).run();
        let report = run.report();
        let counts = |name| {
            let probe = report.probe(name);
            [probe.self_allocations, probe.allocations, probe.allocated_bytes].map(Option::unwrap)
        };
        assert_eq!(counts("data::boxes"), [300_057, 300_057, 300_057 * 24]);
        assert_eq!(counts("data::nested"), [10, 60, 5 * (100_100 + 240)]);
        assert_eq!(counts("data::allocations/reporting"), [0; 3]);
        assert_eq!(run.printed("profiled"), if mode == "on" { 7 } else { 0 });
    }
    assert_eq!(run("profile", "in_cache").report().probes[0].allocations, None);
}

#[test]
fn data_is_named_by_its_owner_at_the_time() {
    let report = run("data", "owners").report();
    for (name, kind) in [
        ("allocated in data::build_table", DataKind::Allocation),
        ("new-1", DataKind::Watch),
        ("data::owners::COUNTS", DataKind::Static),
        ("allocated in data::build_items", DataKind::Allocation),
    ] {
        assert_eq!(data(&report, name).kind, kind);
    }
    assert!(report.data.iter().all(|data| data.name != "old"));
}

#[test]
fn each_thread_has_its_half_of_a_watched_slice() {
    let report = run("data", "halves").report();
    let grid = data(&report, "grid");
    let half = grid.items.unwrap() / 2;
    for (name, part) in [("worker-0", 0..half), ("worker-1", half..2 * half)] {
        let ranges = &grid.threads.iter().find(|user| user.thread == name).unwrap().ranges;
        assert!(!ranges.is_empty());
        assert!(
            ranges.iter().all(|range| part.contains(&range.first) && part.contains(&range.last))
        );
    }
    assert_eq!(grid.pattern, Pattern::Private);
}

#[test]
fn a_contended_line_is_told_from_a_padded_one_and_false_sharing_from_true() {
    let report = run("data", "sharing").report();
    let sharing = |name| {
        let mut lines = report.cache_lines.iter();
        lines.find(|line| line.stalls[0].stalled.data == name).map(|line| line.sharing)
    };
    let expected = [Sharing::FalseSharing, Sharing::TrueSharing, Sharing::TrueSharing];
    // On one core nothing runs side by side.
    let expected = expected.map(|sharing| (report.cores > 1).then_some(sharing));
    assert_eq!(["packed", "one", "settings"].map(sharing), expected);
    assert_eq!(sharing("padded"), None);
    // The same instruction has fought over the other lines.
    assert!(report.findings.iter().all(|finding| !finding.message.contains("`padded`")));
}

#[test]
fn data_that_is_unmapped_under_its_samples_harms_nothing() {
    assert!(unchanged(Build::Enabled, "data", "unmapped").time.memory_ns > Some(0));
}
