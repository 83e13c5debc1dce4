//! Comparing and merging the runs of a service, which lasts as long as its load however slow it is.

use cargo_pdbg::gate::{Comparison, MIN_PAIRS_TO_PASS, Measure, Verdict, merge};
use pdbg_report::no_probe::{PREEMPTED, UNPROBED};
use pdbg_report::{Delay, LatencyTerm, Percentiles, Report, Request, SlowRequest, TaskWait, Term};
use pdbg_traces::trace::MS;

use crate::comparing::{alone, changes, saved, shown, trial};

type Millis<'a> = &'a [(&'a str, u64)];

/// A run of one second, whose median request is made of `typical`, and whose p99 has `tail` more.
fn service(typical: Millis<'_>, tail: Millis<'_>) -> Report {
    let term = |&(probe, millis): &(&str, u64)| LatencyTerm {
        probe: probe.to_owned(),
        ns: millis * MS,
        how: Delay::Waiting,
        file: String::new(),
        line: 0,
    };
    let [typical, tail] = [typical, tail].map(|terms| Vec::from_iter(terms.iter().map(term)));
    let [p50_ns, more_ns] =
        [&typical, &tail].map(|terms| terms.iter().map(|it| it.ns).sum::<u64>());
    let p99_ns = p50_ns + more_ns;
    let percentiles =
        Percentiles { p50_ns, p90_ns: p50_ns, p99_ns, max_ns: p99_ns, timed: 500, sampled: false };
    let request = Request {
        name: "t::handle".to_owned(),
        count: 500,
        percentiles: Some(percentiles),
        traced: 500,
        typical,
        tail,
        histogram: None,
        slowest: vec![SlowRequest { label: None, start_ns: 0, ns: p99_ns, steps: Vec::new() }],
    };
    Report { requests: vec![request], ..alone(&[("handle", 1, 1_000)]) }
}

const USUAL: Millis<'_> = &[("t::query", 5)];

fn failure(comparison: &Comparison) -> Option<&str> {
    assert_eq!(comparison.verdict, if comparison.fails { Verdict::Slower } else { Verdict::Pass });
    comparison.workloads[0].reason.as_deref().filter(|_| comparison.fails)
}

#[test]
fn a_doubled_p99_fails_and_names_its_cause() {
    let comparison = saved(service(USUAL, &[]), service(USUAL, &[("t::refresh", 5)]));
    let reason = "The p99 of t::handle rose from 5.00 ms to 10.0 ms, mostly for t::refresh.";
    assert_eq!(failure(&comparison), Some(reason));
    insta::assert_snapshot!("latency", shown(&comparison));
}

#[test]
fn only_a_large_rise_that_is_charged_to_code_fails() {
    let cases: [(Millis<'_>, Millis<'_>, Option<&str>); 8] = [
        (USUAL, &[("t::refresh", 4)], None),
        (&[("t::query", 1)], &[], None),
        (USUAL, &[(PREEMPTED, 50), ("t::refresh", 10)], None),
        (&[("t::query", 5), (PREEMPTED, 20)], &[], None),
        (USUAL, &[(UNPROBED, 50)], Some("mostly for (unprobed).")),
        (USUAL, &[("t::a", 20), ("t::b", 21), ("t::c", 19)], Some("above all for t::b.")),
        (&[("t::query", 25)], &[("t::query", 20), (PREEMPTED, 10)], Some("mostly for t::query.")),
        (&[("t::query", 50)], &[], Some("mostly for t::query.")),
    ];
    for (typical, tail, why) in cases {
        let comparison = saved(service(USUAL, &[]), service(typical, tail));
        let found = failure(&comparison).map(|reason| reason.split_once(", ").unwrap().1);
        assert_eq!(found, why, "{typical:?} {tail:?}");
    }
    let [brief, doubled] = [1, 2].map(|millis| service(&[("t::query", millis)], &[]));
    assert_eq!(failure(&saved(brief, doubled)), None);
}

#[test]
fn requests_that_were_not_traced_fail_by_their_median() {
    let untraced = |typical, tail| {
        let mut report = service(&[("t::query", typical)], &[("t::query", tail)]);
        let request = &mut report.requests[0];
        (request.traced, request.typical, request.tail) = Default::default();
        report
    };
    assert_eq!(failure(&saved(untraced(5, 0), untraced(5, 50))), None);
    let comparison = saved(untraced(5, 0), untraced(50, 0));
    assert!(failure(&comparison).unwrap().ends_with("and the median with it."));
}

#[test]
fn a_request_that_only_one_side_has_is_no_change() {
    let (without, with) = (alone(&[("handle", 1, 1_000)]), service(USUAL, &[("t::refresh", 50)]));
    for comparison in [saved(without.clone(), with.clone()), saved(with, without)] {
        assert_eq!((failure(&comparison), comparison.workloads[0].changes.len()), (None, 0));
    }
}

#[test]
fn a_noisy_p99_fails_only_if_it_has_risen() {
    for seed in 0..20 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut run =
            |mean: u64| service(USUAL, &[("t::refresh", rng.u64(mean / 2..mean * 3 / 2))]);
        for (mean, fails) in [(20, false), (80, true)] {
            let pairs = (0..MIN_PAIRS_TO_PASS).map(|_| (run(20), run(mean)));
            assert_eq!(failure(&trial(pairs).conclude()).is_some(), fails, "seed {seed}");
        }
    }
}

#[test]
fn suspended_time_is_listed_and_bears_out_a_longer_run() {
    let awaiting = |millis: u64| {
        let mut report = alone(&[("fetch", 1, 10)]);
        report.probes[0].suspended_ns = millis * MS;
        report.wall_ns += millis * MS;
        report
    };
    let comparison = saved(awaiting(20), awaiting(100));
    assert_eq!(changes(&comparison, Measure::Suspended), [("t::fetch".into(), 20.0, 100.0)]);
    assert!(failure(&comparison).unwrap().contains("the suspended time of t::fetch grew"));
}

#[test]
fn a_merge_has_the_worse_tail_and_the_mean_of_what_is_typical() {
    let calm = service(&[("t::query", 4)], &[("t::query", 1)]);
    let mut slow = service(&[("t::query", 8), ("t::parse", 4)], &[("t::refresh", 50)]);
    slow.requests[0].traced = 1_500;
    let merged = merge(calm.clone(), slow.clone()).unwrap().requests;
    assert_eq!(merged, merge(slow.clone(), calm).unwrap().requests);
    let ([request], slow) = (&merged[..], &slow.requests[0]) else { panic!("{merged:?}") };
    assert_eq!((request.count, request.traced), (1_000, 2_000));
    assert_eq!(request.percentiles.unwrap().p99_ns, 62 * MS);
    assert_eq!((&request.tail, &request.slowest), (&slow.tail, &slow.slowest));
    let typical: Vec<_> = request.typical.iter().map(|term| (&*term.probe, term.ns)).collect();
    assert_eq!(typical, [("t::query", 7 * MS), ("t::parse", 3 * MS)]);
}

#[test]
fn merged_requests_are_in_the_order_of_their_time() {
    let mut uploads = service(&[("t::write", 50)], &[]);
    uploads.requests[0].name = "t::upload".to_owned();
    let requests = merge(service(USUAL, &[]), uploads).unwrap().requests;
    assert_eq!(Vec::from_iter(requests.iter().map(|it| &it.name)), ["t::upload", "t::handle"]);
}

#[test]
fn waits_of_tasks_at_one_line_add_up() {
    let wait = |line, waits: u64| TaskWait {
        object: "mutex".to_owned(),
        waiter: "t::read".to_owned(),
        file: "src/t.rs".to_owned(),
        line,
        waits,
        wait_ns: waits * MS,
        causes: vec![Term { probe: "t::refresh".to_owned(), ns: (waits * MS).cast_signed() }],
    };
    let run = |task_waits| Report { task_waits, ..alone(&[("read", 1, 1)]) };
    let merged = merge(run(vec![wait(3, 5), wait(9, 4)]), run(vec![wait(9, 2)])).unwrap();
    assert_eq!(merged.task_waits, [wait(9, 6), wait(3, 5)]);
}
