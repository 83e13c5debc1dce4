//! Requests on threads have percentiles, labels, and a tail that is explained.

use pdbg::report::FindingKind;

use crate::harness::run;

#[test]
fn the_tail_is_charged_to_what_two_in_a_hundred_do() {
    let run = run("requests", "slow_few");
    let report = run.report();
    let [request] = &report.requests[..] else { panic!("{:?}", report.requests) };
    assert_eq!((&*request.name, request.count), ("requests::handle", 400));
    let of = request.percentiles.unwrap();
    assert!(of.p50_ns < 50_000_000 && of.p99_ns > 130_000_000, "{of:?}");
    assert_eq!(request.typical[0].probe, "requests::look_up");
    let tail: u64 = request.tail.iter().map(|term| term.ns).sum();
    assert!(request.tail[0].probe == "requests::reload" && request.tail[0].ns > tail / 10 * 7);

    let slowest = &request.slowest[0];
    let id = slowest.label.as_ref().unwrap().strip_prefix("GET /a/route/longer/than/one/event/");
    assert_eq!(id.unwrap().parse::<u32>().unwrap() % 50, 49);
    assert_eq!(slowest.steps.iter().map(|step| step.ns).sum::<u64>(), slowest.ns);
    assert!(report.findings.iter().any(|finding| finding.kind == FindingKind::TailLatency));
    assert!(run.stderr.contains("requests: 400 of requests::handle, p50 "));
}

#[test]
fn a_long_label_is_cut_between_characters() {
    let report = run("requests", "long_label").report();
    let label = report.requests[0].slowest[0].label.clone();
    assert_eq!(label, Some(format!("x{}", "é".repeat(62))));
}
