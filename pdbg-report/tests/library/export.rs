//! Each export of an invented run, whose labels would all do harm if they were not escaped.

use std::collections::BTreeMap;
use std::io;

use pdbg_core::record::ObjectKind::Mutex;
use pdbg_report::export::{bencher, chrome, folded, github, prometheus};
use pdbg_report::text::markdown;
use pdbg_report::{Finding, Outcome, Report};
use pdbg_traces::trace::{MS, Trace};
use serde_json::Value;

const LOCK: &str = "a\"b\\;|%\r\n::error::<i> 7";

/// `T1` waits for 80 ms of the 90 in which `T0` holds a lock.
fn report() -> Report {
    let mut trace = Trace::new(2);
    let lock = trace.object(Mutex, LOCK);
    trace.on(0).holds(lock, |holder| _ = holder.runs("flush; 2", 90 * MS));
    trace.on(1).within("post", |post| {
        post.runs("parse", 10 * MS).waits(lock, 90 * MS).runs("send", 60 * MS);
    });
    trace.report()
}

fn export(write: impl FnOnce(&Report, &mut dyn io::Write) -> io::Result<()>) -> String {
    let mut text = Vec::new();
    write(&report(), &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn an_arrow_leads_from_the_release_to_the_end_of_the_wait() {
    let trace: Value = serde_json::from_str(&export(chrome::write)).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let find = |field: &str, text: &str| events.iter().find(|event| event[field] == text).unwrap();
    let place = |event: &Value| (event["tid"].as_u64().unwrap(), event["ts"].as_f64().unwrap());
    let wait = find("name", &format!("wait at {LOCK}"));
    assert_eq!((place(wait), wait["dur"].as_f64()), ((2, 10_000.0), Some(80_000.0)));
    assert_eq!(wait["args"]["cause"], "t::flush; 2");
    let (start, finish) = (find("ph", "s"), find("ph", "f"));
    assert_eq!([start, finish].map(place), [(1, 89_999.75), (2, 89_999.875)]);
    assert_eq!(
        [find("name", "wakes"), find("name", "woken")].map(place),
        [start, finish].map(place)
    );
    assert_eq!((&start["id"], finish["bp"].as_str()), (&finish["id"], Some("e")));
    assert_eq!([find("ph", "b"), find("ph", "e")].map(place), [(1, 0.0), (1, 90_000.0)]);
}

#[test]
fn folded_stacks_add_up_to_the_time_of_all_threads() {
    let text = export(folded::write);
    let counts = text.lines().map(|line| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap());
    assert_eq!(counts.sum::<u64>(), report().time.total_ns());
    insta::assert_snapshot!(text);
}

#[test]
fn markdown_has_no_markup_of_the_users() {
    let text = export(markdown::write);
    let row = r#"| a"b\\;\|%\\r\\n::error::\<i\> 7 | mutex | 2 | 1 | 80.0 ms |"#;
    assert!(text.lines().any(|line| line.starts_with(row)), "{text}");
    assert!(text.contains("\n\n**1\\. Lock contention at src/t.rs:2: ") && !text.contains("<i>"));
}

#[test]
fn an_annotation_is_one_line() {
    let text = export(|report, out| github::write(report, &str::to_owned, out));
    assert!(
        text.starts_with("::warning file=src/t.rs,line=2,title=Lock contention%3A about 1.67x")
    );
    assert!(text.contains("|%25%0D%0A::error::") && text.lines().count() == 1, "{text}");
}

#[test]
fn no_more_annotations_are_written_than_are_shown() {
    let outcome = |line| Outcome {
        met: line == 1,
        file: "a,b:.toml".to_owned(),
        line,
        message: "5%".to_owned(),
    };
    let outcomes: Vec<_> = (1..=13).map(outcome).collect();
    let text = export(|_, out| github::write_outcomes("r.json", &outcomes, &str::to_owned, out));
    let lines: Vec<_> = text.lines().collect();
    assert_eq!(lines[0], "::error file=a%2Cb%3A.toml,line=2,title=Over budget%3A r.json::5%25");
    assert!(matches!(lines[9..], [last] if last.starts_with("::error title=And 3 more::")));
}

#[test]
fn bencher_gets_a_value_for_each_measure() {
    let json: Value = serde_json::from_str(&export(bencher::write)).unwrap();
    assert_eq!(json["t"]["latency"]["value"], 150e6);
    assert_eq!(json["t: t::send"]["latency"]["value"], 60e6);
    assert_eq!(json[r#"t: mutex a"b\;|%\r\n::error::<i> 7"#]["waiting-time"]["value"], 80e6);
}

#[test]
fn prometheus_gets_each_series_once() {
    let twice = |report: &Report, out: &mut dyn io::Write| {
        let objects = [&report.objects[..]; 2].concat();
        prometheus::write(&Report { objects, ..report.clone() }, out)
    };
    let text = export(twice);
    let waits: Vec<_> =
        text.lines().filter(|line| line.starts_with("pdbg_object_wait_s")).collect();
    let labels = r#"{program="t",object="a\"b\\;|%\\r\n::error::<i> 7",kind="mutex"}"#;
    assert_eq!(waits, [format!("pdbg_object_wait_seconds_total{labels} 0.16")]);
}

fn series(exposition: &prometheus::Exposition) -> BTreeMap<String, f64> {
    let mut text = Vec::new();
    exposition.write(&mut text).unwrap();
    let text = String::from_utf8(text).unwrap();
    let samples = text.lines().filter(|line| !line.starts_with('#'));
    let samples = samples.filter_map(|line| line.rsplit_once(' '));
    samples.map(|(series, number)| (series.to_owned(), number.parse().unwrap())).collect()
}

#[test]
fn a_lower_estimate_lowers_no_counter_and_a_row_that_goes_keeps_its_series() {
    let (first, mut exposition) = (report(), prometheus::Exposition::new());
    exposition.update(&first, None);
    let before = series(&exposition);

    let mut second = Report { wall_ns: 2 * first.wall_ns, cores: 1, ..first.clone() };
    (second.findings, second.waits, second.objects) = Default::default();
    (second.time.sync_ns, second.efficiency) = (1, None);
    second.probes.iter_mut().for_each(|probe| probe.own = Default::default());
    exposition.update(&second, None);
    let after = series(&exposition);

    assert!(before.keys().eq(after.keys()));
    let (unknown, known): (Vec<_>, Vec<_>) = after.iter().partition(|it| it.1.is_nan());
    assert!(matches!(unknown[..], [(series, _)] if series.contains("efficiency")), "{unknown:?}");
    let changed = known.into_iter().filter(|&(series, number)| before[series] != *number);
    let changed = changed.map(|(series, &number)| (series.split('{').next().unwrap(), number));
    let expected = [
        ("pdbg_cores", 1.0),
        ("pdbg_finding_lost_seconds", 0.0),
        ("pdbg_findings", 0.0),
        ("pdbg_wait_cause_seconds", 0.0),
        ("pdbg_wall_seconds_total", 0.3),
    ];
    assert_eq!(changed.collect::<Vec<_>>(), expected);
}

#[test]
fn findings_of_ever_new_threads_do_not_grow_the_exposition_for_ever() {
    let (mut report, mut exposition) = (report(), prometheus::Exposition::new());
    let finding = report.findings.remove(0);
    let sizes = [0, 1, 2].map(|write| {
        let of_thread =
            |number| Finding { subject: format!("{write}-{number}"), ..finding.clone() };
        report.findings = (0..6_000).map(of_thread).collect();
        exposition.update(&report, None);
        series(&exposition).keys().filter(|series| series.contains("finding_lost")).count()
    });
    assert_eq!(sizes, [6_000, 10_000, 10_000]);
}
