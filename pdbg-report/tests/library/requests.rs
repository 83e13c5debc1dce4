//! Requests and async code in budgets, exports and the text.

use std::io;

use pdbg_report::export::{bencher, chrome, prometheus};
use pdbg_report::text::{self, Detail};
use pdbg_report::{
    BudgetError, Delay, LatencyBucket, LatencyHistogram, LatencyTerm, Percentiles, Report, Request,
    RequestStep, SlowRequest, Suspension, TaskWait, Term,
};
use pdbg_traces::scenes::imbalanced;
use pdbg_traces::trace::{MS, Trace};
use serde_json::Value;

const LABEL: &str = "GET /a\"b\\\n\x1b[2J";

fn percentiles([p50_ns, p90_ns, p99_ns]: [u64; 3]) -> Option<Percentiles> {
    Some(Percentiles { p50_ns, p90_ns, p99_ns, max_ns: p99_ns, timed: 100, sampled: false })
}

fn term(how: Delay, probe: &str, millis: u64) -> LatencyTerm {
    let file = if probe.starts_with('(') { "" } else { "src/t.rs" }.to_owned();
    LatencyTerm { probe: probe.to_owned(), ns: millis * MS, how, file, line: 7 }
}

/// A hundred calls run for 1 ms each, and are suspended for 700 ms in all.
fn service() -> Report {
    let mut trace = Trace::new(1);
    (0..100).for_each(|_| _ = trace.on(0).runs("handle", MS));
    let mut report = trace.report();
    let probe = &mut report.probes[0];
    probe.suspended_ns = 700 * MS;
    probe.percentiles = percentiles([6 * MS, 9 * MS, 62 * MS]);
    probe.polls = percentiles([MS / 10, MS / 2, MS]);
    let step = |how, probe: &str, at: Option<&str>, millis| RequestStep {
        probe: probe.to_owned(),
        how,
        at: at.map(str::to_owned),
        ns: millis * MS,
    };
    let steps = vec![
        step(Delay::Running, "t::handle", None, 2),
        step(Delay::Waiting, "t::refresh", Some("mutex at src/t.rs:9"), 56),
        step(Delay::Ready, "(preempted)", None, 4),
    ];
    let slowest =
        SlowRequest { label: Some(LABEL.to_owned()), start_ns: 10 * MS, ns: 62 * MS, steps };
    report.requests = vec![Request {
        name: "t::handle".to_owned(),
        count: 100,
        percentiles: probe.percentiles,
        histogram: Some(LatencyHistogram {
            count: 100,
            sum_ns: 800 * MS,
            buckets: vec![LatencyBucket { max_ns: 10 * MS, count: 92 }],
        }),
        traced: 100,
        typical: vec![term(Delay::Awaiting, "t::query", 5), term(Delay::Running, "t::handle", 1)],
        tail: vec![term(Delay::Waiting, "t::refresh", 52), term(Delay::Ready, "(preempted)", 4)],
        slowest: vec![slowest],
    }];
    report.task_waits = vec![TaskWait {
        object: "mutex".to_owned(),
        waiter: "t::handle".to_owned(),
        file: "src/t.rs".to_owned(),
        line: 9,
        waits: 2,
        wait_ns: 90 * MS,
        causes: vec![Term { probe: "t::refresh".to_owned(), ns: 90_000_000 }],
    }];
    report.timeline.tasks = vec![Suspension {
        task: 3,
        name: "t::handle".to_owned(),
        start_ns: 12 * MS,
        end_ns: 68 * MS,
        cause: "t::refresh".to_owned(),
        how: Delay::Waiting,
    }];
    report
}

fn written(write: impl FnOnce(&mut dyn io::Write) -> io::Result<()>) -> String {
    let mut out = Vec::new();
    write(&mut out).unwrap();
    String::from_utf8(out).unwrap()
}

fn shown(report: &Report, detail: Detail) -> String {
    written(|out| text::write(report, detail, false, out))
}

fn check(report: &Report, key: &str, limit: &str) -> Result<(), BudgetError> {
    report.check_budget(&format!("probe.'t::handle'.{key} = '{limit}'"))
}

#[test]
fn each_limit_on_calls_or_polls_passes_at_its_figure_and_fails_just_under_it() {
    for (key, at, under) in [
        ("max_p50", "6ms", "5999us"),
        ("max_p90", "9ms", "8999us"),
        ("max_p99", "62ms", "61999us"),
        ("max_poll_p50", "100us", "99us"),
        ("max_poll_p90", "500us", "499us"),
        ("max_poll_p99", "1ms", "999us"),
        ("max_suspended", "700ms", "699ms"),
    ] {
        check(&service(), key, at).unwrap();
        let error = check(&service(), key, under).unwrap_err().to_string();
        assert!(error.contains(&format!("over {key} = ")), "{error}");
    }
}

#[test]
fn the_polls_of_format_1_pass_no_limit_on_whole_calls() {
    let mut old = Report { format: 1, ..service() };
    old.probes[0].percentiles = old.probes[0].polls.take();
    old.migrate();
    let error = check(&old, "max_p99", "5ms").unwrap_err();
    assert!(matches!(&error, BudgetError::BadInput(it) if it.message.contains("max_poll_p99")));
    check(&old, "max_poll_p99", "1ms").unwrap();

    let mut current = service();
    current.migrate();
    assert_eq!(current, service());
}

#[test]
fn code_that_is_not_async_passes_no_limit_on_polls() {
    let mut report = service();
    report.probes[0].polls = None;
    assert!(matches!(check(&report, "max_poll_p99", "1h"), Err(BudgetError::BadInput(_))));
}

#[test]
fn benchers_latency_is_that_of_whole_calls() {
    let json: Value = written(|out| bencher::write(&service(), out)).parse().unwrap();
    let value = |measure: &str| json["t: t::handle"][measure]["value"].as_f64();
    assert_eq!(["latency", "p99-latency"].map(value), [Some(8e6), Some(62e6)]);
}

#[test]
fn prometheus_gets_requests_and_a_cause_that_goes_is_zero() {
    let (mut report, mut exposition) = (service(), prometheus::Exposition::new());
    exposition.update(&report, None);
    report.requests[0].tail.truncate(1);
    exposition.update(&report, None);
    let text = written(|out| exposition.write(out));
    let is_new = |line: &&str| line.contains("pdbg_request") || line.contains("_suspended_");
    insta::assert_snapshot!(text.lines().filter(is_new).collect::<Vec<_>>().join("\n"));
}

#[test]
fn a_window_gives_prometheus_its_gauges_and_the_whole_run_its_counters() {
    let (whole, mut window) = (service(), service());
    let request = &mut window.requests[0];
    (request.count, request.histogram) = (10, None);
    request.percentiles.as_mut().unwrap().p99_ns = 7 * MS;
    let mut exposition = prometheus::Exposition::new();
    exposition.update(&whole, Some(&window));
    let text = written(|out| exposition.write(out));
    let value = |name| text.lines().find(|line| line.starts_with(name))?.rsplit(' ').next();
    let names =
        ["pdbg_requests_total", "pdbg_request_duration_seconds_count", "pdbg_request_p99_seconds"];
    assert_eq!(names.map(value), ["100", "100", "0.007"].map(Some));
}

#[test]
fn a_slow_requests_steps_nest_in_it_in_the_chrome_trace() {
    let trace: Value = written(|out| chrome::write(&service(), out)).parse().unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let of = |category: &str| Vec::from_iter(events.iter().filter(|it| it["cat"] == category));
    let outline = |events: &[&Value]| {
        let line = |it: &&Value| {
            let [phase, name] = ["ph", "name"].map(|field| it[field].as_str().unwrap());
            format!("{} {phase} {name}", it["ts"].as_f64().unwrap() / 1e3)
        };
        events.iter().map(line).collect::<Vec<_>>()
    };
    let (request, task) = (of("request"), of("task"));
    let expected = [
        "10 b slow t::handle",
        "10 b running t::handle",
        "12 e running t::handle",
        "12 b waiting for t::refresh",
        "68 e waiting for t::refresh",
        "68 b ready behind (preempted)",
        "72 e ready behind (preempted)",
        "72 e slow t::handle",
    ];
    assert_eq!(outline(&request), expected);
    assert!(request.iter().all(|it| it["id"] == request[0]["id"] && it["id"] != task[0]["id"]));
    assert_eq!(request[0]["args"]["label"], LABEL);
    assert_eq!(outline(&task), ["12 b t::handle suspended", "68 e t::handle suspended"]);
    assert_eq!(task[0]["args"]["waiting"], "t::refresh");
}

#[test]
fn the_text_leads_with_requests_and_explains_their_tail() {
    let text = shown(&service(), Detail::Full);
    assert!(text.lines().nth(1).unwrap().starts_with("      requests: ") && !text.contains('\x1b'));
    let starts = ["Request", "What a request", "Tasks waited", "Length of a call"];
    let is_new = |part: &&str| starts.iter().any(|start| part.starts_with(start));
    let lead: Vec<_> = text.lines().skip(1).take_while(|it| !it.contains("cores:")).collect();
    let tables: Vec<_> = text.split("\n\n").filter(is_new).collect();
    insta::assert_snapshot!(format!("{}\n\n{}", lead.join("\n"), tables.join("\n\n")));
}

#[test]
fn a_tail_that_is_no_longer_than_the_typical_request_is_not_mentioned() {
    let mut report = service();
    report.requests[0].tail = vec![term(Delay::Waiting, "t::refresh", 6)];
    let text = shown(&report, Detail::Summary);
    assert!(text.contains("requests: 100 of t::handle, p50 6.00 ms, p99 62.0 ms.\n"), "{text}");
}

#[test]
fn a_finding_gives_its_gain_in_latency() {
    let mut report = imbalanced().report();
    report.findings[0].p99_ns = Some([62 * MS, 6 * MS]);
    let words = |report: &Report| {
        shown(report, Detail::Summary).split_whitespace().collect::<Vec<_>>().join(" ")
    };
    assert!(words(&report).contains("p99 from 62.0 ms to about 6.00 ms, and about "));
    (report.findings[0].speedup, report.findings[0].speedup_range) = (None, None);
    assert!(words(&report).contains("p99 from 62.0 ms to about 6.00 ms if fixed"));
}
