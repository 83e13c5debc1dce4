//! What a comparison says of runs whose differences are known.

use cargo_pdbg::gate::{
    Comparison, MIN_PAIRS, MIN_PAIRS_TO_PASS, Measure, PendingComparison, Verdict, WorkloadSample,
};
use cargo_pdbg::render;
use pdbg_report::{FindingKind, Report};
use pdbg_traces::scenes::{fork_and_join, journalled};
use pdbg_traces::trace::{MS, Trace};

pub fn trial(pairs: impl IntoIterator<Item = (Report, Report)>) -> PendingComparison {
    let mut trial = PendingComparison::new(0.05);
    let sample = |report| vec![WorkloadSample::of_report(report).unwrap()];
    pairs.into_iter().for_each(|(base, new)| trial.push(sample(base), sample(new)).unwrap());
    trial
}

pub fn saved(base: Report, new: Report) -> Comparison {
    trial([(base, new)]).conclude_saved()
}

/// One thread, which runs each probe so many times for so many milliseconds.
pub fn alone(probes: &[(&str, u64, u64)]) -> Report {
    let mut trace = Trace::new(1);
    for &(name, calls, each) in probes {
        (0..calls).for_each(|_| _ = trace.on(0).runs(name, each * MS));
    }
    trace.report()
}

pub fn changes(comparison: &Comparison, measure: Measure) -> Vec<(String, f64, f64)> {
    let unit = if measure.is_count() { 1.0 } else { MS as f64 };
    let changes = comparison.workloads[0].changes.iter().filter(|change| change.measure == measure);
    changes.map(|change| (change.subject(), change.base / unit, change.new / unit)).collect()
}

pub fn shown(comparison: &Comparison) -> String {
    let mut out = Vec::new();
    render::text(comparison, false, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn a_longer_hold_is_named_with_its_lock_and_its_finding() {
    let pair = (journalled(100, 1).report(), journalled(100, 40).report());
    let comparison = trial(vec![pair; MIN_PAIRS]).conclude();
    assert_eq!(comparison.verdict, Verdict::Slower);
    assert_eq!(changes(&comparison, Measure::OwnTime), [("t::flush".into(), 2.0, 80.0)]);
    assert_eq!(changes(&comparison, Measure::Waiting), [("journal".into(), 1.0, 40.0)]);
    assert_eq!(changes(&comparison, Measure::WaitingFor), [("t::flush".into(), 1.0, 40.0)]);
    assert_eq!(comparison.workloads[0].new_findings[0].kind, FindingKind::LockContention);
    // The finding's words are its rule's to test.
    insta::assert_snapshot!("comparison", shown(&comparison).split("\nNew: ").next().unwrap());
}

#[test]
fn a_report_that_was_cut_short_passes_no_comparison_and_no_budget() {
    let whole = alone(&[("work", 1, 10)]);
    let part = Report { cut_short: Some("the reason".to_owned()), ..whole.clone() };
    let merged = cargo_pdbg::gate::merge(whole.clone(), part.clone()).unwrap();
    assert!(
        whole.check_budget("run.max_wall = '1h'").is_ok()
            && WorkloadSample::of_report(whole).is_ok()
    );
    for report in [part, merged] {
        let refusal = report.check_budget("run.max_wall = '1h'").unwrap_err();
        assert!(refusal.to_string().contains("the reason"));
        assert!(WorkloadSample::of_report(report).is_err_and(|why| why.contains("the reason")));
    }
}

#[test]
fn an_inconclusive_result_that_fails_is_annotated_as_an_error() {
    let level = |millis| {
        let comparison = saved(alone(&[("work", 1, 100)]), alone(&[("work", 1, millis)]));
        assert_eq!(comparison.verdict, Verdict::Inconclusive);
        let mut out = Vec::new();
        render::github(&comparison, &str::to_owned, &mut out).unwrap();
        String::from_utf8(out).unwrap().split(' ').next().unwrap().to_owned()
    };
    assert_eq!([120, 200].map(level), ["::warning", "::error"]);
}

#[test]
fn of_many_noisy_probes_only_the_one_that_changed_is_sure() {
    let mut rng = fastrand::Rng::with_seed(3);
    let names: Vec<String> = (0..30).map(|number| format!("p{number}")).collect();
    let mut run = |extra| {
        let length = |name: &String| 80 + rng.u64(..40) + if name == "p7" { extra } else { 0 };
        let lengths: Vec<u64> = names.iter().map(length).collect();
        alone(&names.iter().zip(lengths).map(|(name, each)| (&**name, 1, each)).collect::<Vec<_>>())
    };
    let comparison = trial((0..10).map(|_| (run(0), run(400)))).conclude();
    let listed = &comparison.workloads[0].changes;
    assert!(
        !listed.is_empty() && listed.iter().all(|it| it.subject() == "t::p7" && !it.within_noise),
        "{listed:?}"
    );
}

#[test]
fn a_report_is_the_same_as_itself() {
    let comparison = saved(journalled(9, 9).report(), journalled(9, 9).report());
    assert_eq!((comparison.verdict, comparison.workloads[0].changes.len()), (Verdict::Pass, 0));
}

#[test]
fn saved_times_fail_only_if_a_count_or_a_share_supports_them() {
    let base = [("parse", 2, 50), ("solve", 2, 50)];
    for (new, verdict) in [
        ([("parse", 2, 80), ("solve", 2, 80)], Verdict::Inconclusive),
        ([("parse", 2, 50), ("solve", 3, 50)], Verdict::Slower),
        ([("parse", 2, 50), ("solve", 2, 100)], Verdict::Slower),
        ([("parse", 2, 50), ("solve", 4, 25)], Verdict::Inconclusive),
        ([("parse", 2, 50), ("renamed", 2, 50)], Verdict::Pass),
        ([("parse", 1, 50), ("solve", 2, 50)], Verdict::Pass),
    ] {
        assert_eq!(saved(alone(&base), alone(&new)).verdict, verdict, "{new:?}");
    }
}

#[test]
fn a_rise_from_zero_is_a_change_and_a_count_that_one_side_lacks_is_not() {
    let allocating = |allocations| {
        let mut report = alone(&[("solve", 1, 50)]);
        report.probes[0].allocations = allocations;
        report
    };
    let comparison = saved(allocating(Some(0)), allocating(Some(1)));
    assert_eq!(changes(&comparison, Measure::Allocations), [("t::solve".into(), 0.0, 1.0)]);
    assert!(shown(&comparison).contains("from none"));
    assert_eq!(changes(&saved(allocating(None), allocating(Some(1))), Measure::Allocations), []);
}

#[test]
fn an_unnamed_lock_is_followed_to_its_new_line() {
    let at = |line, inside| {
        let mut report = journalled(100, inside).report();
        let name = format!("src/a.rs:{line}");
        (report.objects[0].name, report.objects[0].line) = (name.clone(), line);
        report.waits[0].object = name;
        report
    };
    let comparison = saved(at(41, 10), at(44, 40));
    assert_eq!(changes(&comparison, Measure::Waiting), [("src/a.rs:44".into(), 10.0, 40.0)]);
    assert_eq!(changes(&comparison, Measure::Operations), []);
}

#[test]
fn a_benchmark_that_criterion_did_not_measure_is_compared_per_call() {
    let benchmark = |probes: &[_]| Report { benchmark: Some("b".to_owned()), ..alone(probes) };
    let base = || benchmark(&[("solve", 40, 10)]);
    assert_eq!(saved(base(), benchmark(&[("solve", 80, 10)])).verdict, Verdict::Pass);
    let pair = (base(), benchmark(&[("solve", 20, 20)]));
    let slower = trial(vec![pair; MIN_PAIRS]).conclude();
    assert_eq!((slower.verdict, slower.workloads[0].ratio.round()), (Verdict::Slower, 2.0));

    assert!(WorkloadSample::of_report(benchmark(&[])).is_err());
    let [base, other] = [base(), benchmark(&[("other", 40, 10)])]
        .map(|it| vec![WorkloadSample::of_report(it).unwrap()]);
    assert!(PendingComparison::new(0.05).push(base, other).is_err());
}

#[test]
fn a_benchmark_that_one_side_lacks_is_noted() {
    let run = |names: &[&str]| {
        names.iter().map(|&name| WorkloadSample::iteration(name.to_owned(), 1.0, None)).collect()
    };
    let mut trial = PendingComparison::new(0.05);
    assert!(trial.push(run(&["a"]), run(&["b"])).is_err());
    trial.push(run(&["a", "gone"]), run(&["a"])).unwrap();
    assert!(shown(&trial.conclude()).contains("Only base has `gone`"));
}

#[test]
fn an_inconclusive_result_fails_only_with_a_large_slow_down() {
    let [base, slower, doubled] = [100, 170, 200].map(|millis| alone(&[("solve", 1, millis)]));
    let outcome = |comparison: Comparison| (comparison.verdict, comparison.fails);
    assert_eq!(outcome(saved(base.clone(), slower)), (Verdict::Inconclusive, false));
    assert_eq!(outcome(saved(base.clone(), doubled)), (Verdict::Inconclusive, true));
    for (millis, fails) in [(109, false), (111, true)] {
        let pair = (base.clone(), alone(&[("solve", 1, millis)]));
        assert_eq!(outcome(trial(vec![pair; 3]).conclude()), (Verdict::Inconclusive, fails));
    }
}

#[test]
fn a_regression_in_some_runs_is_counted_and_traced_to_its_probe() {
    let run = |millis| alone(&[("parse", 1, 50), ("solve", 1, millis)]);
    let pairs = (0..45).map(|pair| (run(50), run(if pair % 3 == 0 { 200 } else { 50 })));
    let comparison = trial(pairs).conclude();
    assert_eq!(comparison.verdict, Verdict::Slower);
    assert_eq!(changes(&comparison, Measure::OwnTime), [("t::solve".into(), 50.0, 100.0)]);
    assert!(shown(&comparison).contains("far behind in 15 of 45 pairs, and base in 0"));
}

#[test]
fn a_wait_is_the_same_in_another_checkout() {
    let built_in = |directory: &str| {
        let (mut report, file) = (journalled(100, 40).report(), format!("{directory}src/a.rs"));
        let (name, object) = (format!("mutex at {file}:7"), &mut report.objects[0]);
        (object.name, object.file, object.line) = (name.clone(), file, 7);
        report.waits[0].object = name;
        report
    };
    for (base, new) in [("/ci/base/", ""), ("/ci/1/", "/ci/2/")] {
        assert_eq!(saved(built_in(base), built_in(new)).workloads[0].changes, []);
    }
}

/// A benchmark whose iterations criterion measured at `millis`, with its profile.
fn measured(millis: u64, probes: &[(&str, u64, u64)]) -> Vec<WorkloadSample> {
    let report = Report { benchmark: Some("b".to_owned()), ..alone(probes) };
    vec![WorkloadSample::iteration("b".to_owned(), (millis * MS) as f64, Some(report))]
}

#[test]
fn a_benchmark_is_judged_by_criterion_s_time_and_explained_by_its_profile() {
    let against_base = |new| {
        let mut trial = PendingComparison::new(0.05);
        trial.push(measured(10, &[("set_up", 63, 1), ("solve", 63, 10)]), new).unwrap();
        trial.conclude_saved()
    };
    let twice = against_base(measured(20, &[("set_up", 31, 1), ("solve", 62, 10)]));
    assert_eq!(twice.verdict, Verdict::Slower);
    assert_eq!(changes(&twice, Measure::Calls), [("t::solve".into(), 1.0, 2.0)]);

    let longer_set_up = [("set_up", 310, 2), ("solve", 31, 10)];
    assert_eq!(against_base(measured(10, &longer_set_up)).verdict, Verdict::Pass);
    // With some noise in the measurement, the set-up still supports no failure.
    assert!(!against_base(measured(11, &longer_set_up)).fails);
}

#[test]
fn later_reports_explain_a_benchmark_and_do_not_move_its_verdict() {
    let mut trial = PendingComparison::new(0.05);
    let timed = || vec![WorkloadSample::iteration("b".to_owned(), (10 * MS) as f64, None)];
    (0..MIN_PAIRS_TO_PASS).for_each(|_| trial.push(timed(), timed()).unwrap());
    let profile = |calls, each| {
        vec![Report { benchmark: Some("b".to_owned()), ..alone(&[("solve", calls, each)]) }]
    };
    assert!(!trial.explain(profile(63, 10), Vec::new()));
    assert!(trial.explain(profile(63, 10), profile(31, 20)));
    let comparison = trial.conclude();
    assert_eq!(comparison.verdict, Verdict::Pass);
    assert_eq!(changes(&comparison, Measure::OwnTime), [("t::solve".into(), 10.0, 20.0)]);
}

#[test]
fn the_page_has_the_fields_that_the_json_has() {
    let pair = (journalled(100, 1).report(), journalled(100, 40).report());
    let (comparison, mut json) = (trial(vec![pair; MIN_PAIRS]).conclude(), Vec::new());
    pdbg_report::json::write(&comparison, &mut json).unwrap();
    let mut written: serde_json::Value = serde_json::from_slice(&json).unwrap();
    assert!(written["workloads"][0].as_object_mut().unwrap().remove("stacks").is_some());
    assert_eq!(written, serde_json::json!(comparison));
}

#[test]
fn both_sides_stacks_are_one_tree_of_mean_times_without_joins() {
    let millis = |comparison: &Comparison| -> Vec<_> {
        let frames = comparison.workloads[0].stacks.iter();
        frames.map(|it| (it.depth, it.name.clone(), it.ns.map(|ns| ns / MS as f64))).collect()
    };
    let new = |each| alone(&[("parse", 1, 10), ("check", 2, each)]);
    let pairs = [10, 20].map(|each| (alone(&[("parse", 1, 10)]), new(each)));
    assert_eq!(
        millis(&trial(pairs).conclude()),
        [
            (0, String::new(), [10.0, 40.0]),
            (1, "t::parse".into(), [10.0, 10.0]),
            (1, "t::check".into(), [0.0, 30.0])
        ]
    );
    let [base, new] = [0, 30].map(|extra| fork_and_join(10, extra).report());
    let busy = [&base, &new].map(|report| (report.time.running_ns() / MS) as f64);
    assert_eq!(millis(&saved(base, new))[0].2, busy);
}
