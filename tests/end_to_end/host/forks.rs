//! A forked child that goes on reports for itself, and one that does not is left alone.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use pdbg::Report;
use pdbg::report::Verdict;

use crate::harness::{Build, Fixture, Rows, Run};

fn run(fixture: &mut Fixture) -> Run {
    let run = fixture.run();
    assert!(run.status.success(), "{run:#?}");
    eprintln!("{}", run.stderr);
    run
}

fn saved(fixture: &Fixture, name: &str) -> Report {
    serde_json::from_slice(&fs::read(fixture.directory.join(name)).expect(name)).unwrap()
}

fn calls(report: &Report) -> Vec<(&str, u64)> {
    report.probes.iter().map(|probe| (&*probe.name, probe.calls)).collect()
}

#[test]
fn each_worker_reports_its_own_work_in_its_own_file() {
    for build in [Build::Enabled, Build::Static] {
        let mut fixture = build.fixture("forks", "workers");
        let run = run(&mut fixture);
        let [first, second] = ["first", "second"]
            .map(|name| saved(&fixture, &format!("report.{}.json", run.printed(name))));
        assert_eq!(calls(&first), [("forks::serve", 2)]);
        assert_eq!(calls(&second), [("forks::serve", 4)]);
        assert!(first.probe("forks::serve").total.running_ns() > 150_000_000);
        assert!(second.object("cache").waits > 0 && second.threads.len() >= 2);
        assert_eq!(calls(&run.report()), [("forks::load", 2)]);
    }
}

#[test]
fn a_parent_whose_children_did_the_work_says_so() {
    let run = run(&mut Build::Enabled.fixture("forks", "workers"));
    let report = run.report();
    assert!(report.children_ns > Some(300_000_000) && report.verdict != Some(Verdict::Healthy));
    assert!(report.notes.iter().any(|note| note.message.contains("child processes did most")));
}

#[test]
fn a_daemon_reports_under_its_own_id() {
    let mut fixture = Build::Enabled.fixture("forks", "daemon").env("PDBG_JSON", "{pid}.json");
    fixture = fixture.env("PDBG_PROMETHEUS", "app.prom");
    let run = run(&mut fixture);
    let pid = run.printed("daemon");
    let metrics = fs::read_to_string(fixture.directory.join(format!("app.{pid}.prom"))).unwrap();
    assert!(metrics.contains(&format!("pdbg_cores{{pid=\"{pid}\",program=\"forks\"}}")));
    let daemon = saved(&fixture, &format!("{pid}.json"));
    assert_eq!(calls(&daemon), [("forks::serve", 3)]);
    assert_eq!(calls(&run.report()), [("forks::load", 1)]);
    assert_eq!(fs::read_dir(&fixture.directory).unwrap().count(), 6);
}

#[test]
fn a_new_thread_begins_a_childs_recording() {
    let mut fixture = Build::Preloaded.fixture("forks", "unprobed_worker");
    let run = run(&mut fixture);
    let child = saved(&fixture, &format!("{}.json", run.printed("child")));
    assert!(child.time.running_ns() > 150_000_000 && !child.stacks.nodes.is_empty());
}

#[test]
fn a_child_that_only_calls_exec_or_exits_writes_nothing() {
    let mut fixture = Build::Enabled.fixture("forks", "only_exec");
    assert_eq!(run(&mut fixture).stderr.matches("pdbg  ").count(), 1);
    assert_eq!(fs::read_dir(&fixture.directory).unwrap().count(), 3);
}

#[test]
fn whatever_the_parents_threads_do_a_child_reports_or_says_why_not() {
    let run = run(&mut Build::Enabled.fixture("forks", "among_busy_threads"));
    assert_eq!(run.stderr.matches("pdbg  ").count() + run.complaints().len(), 31);
}

#[test]
#[ignore = "needs Python, as `.ci/run readers` does"]
fn a_library_in_python_reports_on_ctrl_c() {
    const SCRIPT: &str = "import ctypes, os, signal, sys, time
ctypes.CDLL(sys.argv[1]).plugin_add()
signal.signal(signal.SIGINT, signal.default_int_handler)
os.kill(os.getpid(), signal.SIGINT)
time.sleep(60)";
    let plugin = Build::Enabled.library("plugin");
    let fixture = Build::Disabled.fixture("loader", "");
    let mut python = Command::new("python3");
    python.args(["-c", SCRIPT]).arg(plugin).env("PDBG_JSON", fixture.directory.join("a.json"));
    let output = python.output().unwrap();
    assert_eq!(output.status.signal(), Some(libc::SIGINT), "{output:?}");
    assert_eq!(calls(&saved(&fixture, "a.json")), [("plugin::add", 1)]);
}
