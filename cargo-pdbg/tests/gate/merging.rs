//! Merged reports keep their sums.

use cargo_pdbg::gate::merge;
use pdbg_report::Report;
use pdbg_traces::scenes::{fork_and_join, imbalanced, journalled};

fn merged(reports: impl IntoIterator<Item = Report>) -> Report {
    reports.into_iter().reduce(|sum, report| merge(sum, report).unwrap()).unwrap()
}

fn unlike() -> [Report; 4] {
    [journalled(5, 20), imbalanced(), fork_and_join(50, 80), journalled(90, 3)]
        .map(|trace| trace.report())
}

#[test]
fn the_sums_within_a_report_still_hold() {
    let report = merged(unlike());
    assert_eq!(report.wall_ns, unlike().iter().map(|part| part.wall_ns).sum::<u64>());
    assert_eq!(
        report.critical_path.iter().map(|term| term.ns).sum::<i64>(),
        report.wall_ns.cast_signed()
    );
    assert!(report.critical_path.is_sorted_by(|a, b| a.ns >= b.ns));
    assert_eq!(report.time, unlike().iter().map(|part| part.time).sum());
    assert_eq!(report.time, report.threads.iter().map(|thread| thread.time).sum());
    assert_eq!(report.time, report.call_tree.iter().map(|call| call.own).sum());
    let whole = report.wall_ns * u64::from(report.cores);
    assert!(report.capacity.iter().map(|row| row.ns).sum::<u64>().abs_diff(whole) < whole / 100);
    for finding in &report.findings {
        let ([low, high], speedup) = finding.speedup_range.zip(finding.speedup).unwrap();
        assert!(low <= speedup && speedup <= high && high <= 3.0 * low, "{finding:?}");
    }
    for class in &report.waits {
        assert_eq!(class.causes.iter().map(|cause| cause.ns).sum::<u64>(), class.wait_ns);
    }
    let flush = report.probes.iter().find(|probe| probe.name == "t::flush").unwrap();
    let journal = report.objects.iter().find(|object| object.name == "journal").unwrap();
    assert_eq!((flush.calls, journal.operations, journal.wait_ns), (4, 4, 23_000_000));
}

#[test]
fn the_order_of_the_files_changes_no_row() {
    let rows = |mut report: Report| {
        report.probes.sort_by(|a, b| a.name.cmp(&b.name));
        for end in report.findings.iter_mut().flat_map(|it| &mut it.speedup_range).flatten() {
            *end = (*end * 1e6).round();
        }
        (report.probes, report.objects, report.waits, report.findings)
    };
    assert_eq!(rows(merged(unlike())), rows(merged(unlike().into_iter().rev())));
}

#[test]
fn twice_the_same_run_has_twice_the_loss_and_the_same_gain() {
    let once = imbalanced().report();
    let twice = merged([once.clone(), once.clone()]);
    let [one, two] = [&once, &twice].map(|report| &report.findings[0]);
    assert_eq!((twice.findings.len(), two.lost_ns), (1, 2 * one.lost_ns));
    assert!((two.speedup.unwrap() - one.speedup.unwrap()).abs() < 1e-6);
    assert_eq!(
        (twice.efficiency, &twice.notes, twice.call_tree.len()),
        (once.efficiency, &once.notes, once.call_tree.len())
    );
}

#[test]
fn a_call_is_merged_only_with_one_from_the_same_callers() {
    let nested = |outer| {
        let mut trace = pdbg_traces::trace::Trace::new(1);
        trace.on(0).within(outer, |outer| _ = outer.runs("inner", 1_000));
        trace.report()
    };
    let tree = merged([nested("a"), nested("b"), nested("b")]).call_tree;
    let tree: Vec<_> =
        tree[1..].iter().map(|call| (&*call.probe, call.depth, call.calls)).collect();
    assert_eq!(tree, [("t::b", 1, 2), ("t::inner", 2, 2), ("t::a", 1, 1), ("t::inner", 2, 1)]);
}

#[test]
fn no_budget_passes_on_a_merge_that_a_part_of_it_could_fail() {
    let [mut counted, _, _, uncounted] = unlike();
    counted.probes.iter_mut().for_each(|probe| probe.allocations = Some(0));
    let slowest = counted.probes[0].percentiles.unwrap().p99_ns;
    let report = merged([counted, uncounted]);
    let flush = report.probes.iter().find(|probe| probe.name == "t::flush").unwrap();
    assert_eq!((flush.allocations, flush.percentiles.unwrap().p99_ns), (None, slowest));
}

#[test]
fn unlike_benchmarks_and_subjects_are_not_taken_for_one() {
    let of = |name: &str| {
        let mut report = Report { benchmark: Some(name.to_owned()), ..imbalanced().report() };
        report.findings[0].subject = name.to_owned();
        report
    };
    let outcome = |names: [&str; 2]| {
        let report = merged(names.map(of));
        (report.benchmark, report.findings.len())
    };
    assert_eq!([["a", "a"], ["a", "b"]].map(outcome), [(Some("a".to_owned()), 1), (None, 2)]);
}

#[test]
fn a_sum_that_is_too_long_is_refused() {
    let long = Report { wall_ns: 1 << 60, ..imbalanced().report() };
    assert_eq!(merge(long.clone(), long), None);
}
