//! The files that a run writes for other tools, and what those tools make of them.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use pdbg_report::export::{chrome, folded};
use serde_json::Value;

use crate::harness::{Build, Fixture};

const LABEL: &str = "exports::say \"hi\"; a|b 100% \\ 2/two\nlines\r\n::error::<b>x</b> 7";

/// Each part of each stack is rounded to a nanosecond, and a run of `labels` has a few dozen.
const ROUNDING_NS: u64 = 1_000;

fn exporting(scenario: &str) -> Fixture {
    let fixture = Build::Enabled.fixture("exports", scenario);
    fixture.env("PDBG_TRACE", "trace.json").env("PDBG_PROMETHEUS", "metrics.prom")
}

fn events(trace: &Path) -> Vec<Value> {
    let mut trace: Value = serde_json::from_slice(&fs::read(trace).unwrap()).unwrap();
    serde_json::from_value(trace["traceEvents"].take()).unwrap()
}

fn count(events: &[Value], field: &str, text: &str) -> usize {
    events.iter().filter(|event| event[field] == text).count()
}

#[test]
fn a_trace_has_each_call_once_however_often_it_is_rewritten() {
    let mut fixture = exporting("labels").env("PDBG_EVERY", "20ms");
    let run = fixture.run();
    let events = events(&fixture.directory.join("trace.json"));
    assert_eq!((count(&events, "name", LABEL), run.complaints()), (6, vec![]));
    assert_eq!(count(&events, "name", "thread_name"), run.report().timeline.tracks.len());
    assert!(
        count(&events, "ph", "s") >= 3 && count(&events, "ph", "s") == count(&events, "ph", "f")
    );
}

#[test]
fn past_its_limit_a_trace_keeps_the_longest_and_says_so() {
    let mut fixture = exporting("long").env("PDBG_JSON", "");
    let run = fixture.run();
    assert!(matches!(run.complaints()[..], [line] if line.contains("limit of 64 MiB")), "{run:?}");
    let events = events(&fixture.directory.join("trace.json"));
    let calls = ["exports::long", "exports::long/last"].map(|name| count(&events, "name", name));
    assert_eq!((calls, count(&events, "ph", "i")), ([1, 1], 1));
    assert_eq!(fs::read_dir(&fixture.directory).unwrap().count(), 4, "no scratch file is left");
}

#[test]
fn a_process_that_is_killed_leaves_whole_files() {
    let mut fixture = exporting("killed").env("PDBG_JSON", "").env("PDBG_EVERY", "20ms");
    assert!(!fixture.run().status.success());
    assert_eq!(count(&events(&fixture.directory.join("trace.json")), "name", "process_name"), 1);
    let metrics = fs::read_to_string(fixture.directory.join("metrics.prom")).unwrap();
    assert!(
        metrics.contains("pdbg_probe_calls_total{program=\"exports\",") && metrics.ends_with('\n')
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_services_series_go_on_unbroken_when_its_file_is_deleted() {
    let mut fixture = exporting("service").env("PDBG_EVERY", "20ms");
    let mut command = Command::new(fixture.directory.join("service"));
    fs::hard_link(fixture.command.get_program(), command.get_program()).unwrap();
    let settings = [("PDBG_PROMETHEUS", "metrics.prom"), ("PDBG_EVERY", "20ms")];
    command.arg("service").env_clear().envs(settings).current_dir(&fixture.directory);
    command.stdout(File::create(fixture.directory.join("stdout")).unwrap());
    command.stderr(File::create(fixture.directory.join("stderr")).unwrap());
    fixture.command = command;
    let run = fixture.run();
    assert!(run.status.success() && !run.stderr.contains("(deleted)"), "{}", run.stderr);

    let writes: Vec<_> = run.stdout.trim_end().split("\n\n").map(samples).collect();
    assert_eq!(writes.len(), 3);
    assert!(writes[0].keys().any(|series| series.contains("object=\"park ")), "{writes:#?}");
    assert!(writes[2].keys().all(|series| series.contains("{program=\"service\"")));
    for [earlier, later] in writes.array_windows() {
        for (series, before) in earlier {
            let after = later.get(series).unwrap_or_else(|| panic!("{series} has vanished"));
            assert!(after >= before || !series.contains("_total{"), "{series} has fallen");
        }
    }
}

#[cfg(target_os = "linux")]
fn samples(metrics: &str) -> std::collections::BTreeMap<&str, f64> {
    let samples = metrics.lines().filter(|line| !line.starts_with('#'));
    let samples = samples.filter_map(|line| line.rsplit_once(' '));
    samples.map(|(series, number)| (series, number.parse().unwrap())).collect()
}

#[test]
fn each_file_that_cannot_be_written_gets_one_line() {
    let fixture = exporting("labels").env("PDBG_EVERY", "20ms");
    let run = fixture.env("PDBG_TRACE", "no/trace").env("PDBG_PROMETHEUS", "no/metrics").run();
    let variables: Vec<_> =
        run.complaints().iter().filter_map(|line| line.split('=').next()).collect();
    assert_eq!(variables, ["pdbg: PDBG_PROMETHEUS", "pdbg: PDBG_TRACE"]);
    assert!(run.status.success() && run.json.is_some());
}

/// What `reader` prints. It must have nothing to complain of.
fn read_with(reader: &mut Command) -> String {
    let output = reader.output().unwrap_or_else(|error| panic!("{reader:?}: {error}"));
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && complaints.trim().is_empty(), "{reader:?}: {complaints}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs other projects' tools, which `.ci/run readers` installs"]
fn independent_readers_accept_them() {
    let mut fixture = exporting("labels");
    let report = fixture.run().report();
    let path = |name| fixture.directory.join(name);

    chrome::write(&report, &mut File::create(path("saved.json")).unwrap()).unwrap();
    for trace in [path("trace.json"), path("saved.json")] {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/readers/devtools.js");
        let read: Value =
            serde_json::from_str(&read_with(Command::new("node").arg(script).arg(&trace))).unwrap();
        let [slices, arrows] = ["slices", "arrows"].map(|part| read[part].as_array().unwrap());
        let events = events(&trace);
        assert_eq!(
            (slices.len(), arrows.len()),
            (count(&events, "ph", "X"), count(&events, "ph", "s"))
        );
        assert_eq!(slices.iter().filter(|&name| name == LABEL).count(), 6);
        assert!(
            arrows.contains(&serde_json::json!(["hol\"der\n", "::error::waiter"])),
            "{arrows:?}"
        );
    }

    folded::write(&report, &mut File::create(path("stacks")).unwrap()).unwrap();
    let graph = read_with(Command::new("inferno-flamegraph").arg(path("stacks")));
    let stacks = fs::read_to_string(path("stacks")).unwrap();
    let nanos = |line: &str| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap();
    let (written, whole) = (stacks.lines().map(nanos).sum::<u64>(), report.time.total_ns());
    assert!(graph.contains(&format!("total_samples=\"{written}\"")), "{stacks}");
    assert!(written.abs_diff(whole) < ROUNDING_NS, "{written} of {whole}");
    assert!(
        graph.contains("； a|b 100% \\ 2/two\\nlines\\r\\n::error::&lt;b&gt;x&lt;/b&gt;\u{a0}7 (")
    );

    let metrics = File::open(path("metrics.prom")).unwrap();
    read_with(Command::new("promtool").args(["check", "metrics"]).stdin(metrics));
}
