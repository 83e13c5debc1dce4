//! Each setting and back end does what it says, and no more.

use std::fs;
use std::os::unix::fs::{FileTypeExt, symlink};
use std::process::Command;

use pdbg::Report;

use crate::harness::{Build, Fixture, Rows, Run, unchanged, unchanged_with};

fn works() -> Fixture {
    Build::Enabled.fixture("ordinary", "works")
}

fn with(variable: &str, value: &str) -> Run {
    let run = works().env(variable, value).run();
    assert!(run.status.success() && run.stdout.starts_with("total 20000\n"), "{run:#?}");
    run
}

fn assert_counts(report: &Report) {
    assert_eq!(report.probe("ordinary::step").calls, 20_000);
    assert_eq!(report.object("total").operations, 20_000);
    assert_eq!(report.object("meeting").operations, 4);
}

fn parse(json: &str) -> Report {
    serde_json::from_str(json).unwrap_or_else(|error| panic!("{error}: {json}"))
}

#[test]
fn off_starts_nothing() {
    let off = |fixture: Fixture| fixture.env("PDBG", "off");
    let run = unchanged_with(Build::Enabled, "ordinary", "footprint", off);
    assert_eq!((&*run.stderr, run.json), ("", None));
}

#[test]
fn a_disabled_build_has_no_thread_override_or_output() {
    let defines_pthread_create = |build: Build| {
        let fixture = build.fixture("ordinary", "footprint");
        let symbols = Command::new("nm").arg(fixture.command.get_program()).output().unwrap();
        let symbols = String::from_utf8(symbols.stdout).unwrap();
        (symbols.contains(" T pthread_create\n"), symbols.contains("pdbg_core"))
    };
    assert_eq!(defines_pthread_create(Build::Enabled), (true, true));
    assert_eq!(defines_pthread_create(Build::Disabled), (false, false));
    let run = Build::Disabled.fixture("ordinary", "footprint").run();
    assert!(run.stdout.contains("Threads:\t1\n"));
    assert_eq!((&*run.stderr, run.json), ("", None));
}

#[test]
fn passive_has_no_thread_timer_or_handler() {
    let passive = |fixture: Fixture| fixture.env("PDBG", "passive");
    assert!(unchanged_with(Build::Enabled, "ordinary", "footprint", passive).has_text_report());
}

#[test]
fn passive_has_exact_counts_and_fair_totals() {
    let report = with("PDBG", "passive").report();
    assert_counts(&report);
    let late = report.probe("ordinary::late").total.total_ns();
    assert!((190_000_000..report.wall_ns).contains(&late), "{late}");
    assert!((50_000_000..2 * report.wall_ns).contains(&report.object("meeting").wait_ns));
    assert_eq!(report.time.memory_ns, None);
}

#[test]
fn the_portable_back_end_counts_and_blames_and_says_what_it_cannot_measure() {
    let report = unchanged(Build::Portable, "ordinary", "works");
    assert_counts(&report);
    let waits = report.waits.iter().find(|waits| waits.object == "meeting").unwrap();
    assert_eq!(waits.causes[0].probe, "ordinary::late");
    assert_eq!(report.time.memory_ns, None);
    assert!(report.memory.unavailable.unwrap().contains("portable"));
}

#[test]
fn the_text_is_a_summary_or_full_or_none_and_has_no_colour_in_a_pipe() {
    let [summary, full, none] = ["summary", "full", "none"].map(|detail| {
        let mut fixture = works().env("PDBG_REPORT", detail).env("TERM", "xterm");
        let output = fixture.command.stderr(std::process::Stdio::piped()).output().unwrap();
        assert!(fixture.directory.join("report.json").exists());
        String::from_utf8(output.stderr).unwrap()
    });
    assert!(none.is_empty() && !summary.is_empty() && summary.len() < full.len());
    assert!(!summary.contains('\x1b') && !full.contains('\x1b'));
}

#[test]
fn a_path_has_the_pid_in_it_and_starts_where_the_program_did() {
    let mut fixture =
        Build::Enabled.fixture("ordinary", "changes_directory").env("PDBG_JSON", "run-{pid}.json");
    let name = format!("run-{}.json", fixture.run().printed("pid"));
    assert!(parse(&fs::read_to_string(fixture.directory.join(name)).unwrap()).recorded);
}

#[test]
fn json_on_stdout_follows_the_hosts_output() {
    assert_counts(&parse(with("PDBG_JSON", "/dev/stdout").stdout.split_once('\n').unwrap().1));
}

#[test]
fn json_on_stderr_is_not_overwritten_by_the_text() {
    let run = with("PDBG_JSON", "/dev/stderr");
    assert_counts(&parse(run.stderr.split_once("\npdbg  ").unwrap().0));
}

#[test]
fn json_reaches_a_stdout_that_is_a_socket() {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair().unwrap();
    let mut fixture = works().env("PDBG_JSON", "/dev/stdout");
    fixture.command.stdout(std::os::fd::OwnedFd::from(theirs));
    let reader = std::thread::spawn(|| std::io::read_to_string(ours).unwrap());
    fixture.run();
    drop(fixture);
    assert_counts(&parse(reader.join().unwrap().split_once('\n').unwrap().1));
}

#[test]
fn a_fifo_is_written_in_place() {
    let mut fixture = works().env("PDBG_JSON", "fifo");
    let fifo = fixture.fifo("fifo");
    let reader = std::thread::spawn({
        let fifo = fifo.clone();
        || fs::read_to_string(fifo).unwrap()
    });
    let run = fixture.run();
    assert!(run.complaints().is_empty() && fs::metadata(fifo).unwrap().file_type().is_fifo());
    assert_counts(&parse(&reader.join().unwrap()));
}

#[test]
fn a_symbolic_link_is_followed_and_kept() {
    let mut fixture = works().env("PDBG_JSON", "link");
    symlink("report.json", fixture.directory.join("link")).unwrap();
    assert_counts(&fixture.run().report());
    assert!(fixture.directory.join("link").is_symlink());
}

#[test]
fn a_bad_value_or_path_gets_one_line_that_names_the_variable() {
    for (variable, value) in [
        ("PDBG", "loud"),
        ("PDBG_REPORT", "all\nof it"),
        ("PDBG_EVERY", "often"),
        ("PDBG_JSON", "absent/report.json"),
        ("PDBG_JSON", "."),
    ] {
        let run = with(variable, value);
        assert!(matches!(run.complaints()[..], [line] if line.contains(variable)), "{run:#?}");
        assert!(run.has_text_report());
    }
}

#[test]
fn a_path_that_fails_at_every_interval_gets_one_line_too() {
    let run = works().env("PDBG_JSON", "absent/report.json").env("PDBG_EVERY", "10ms").run();
    assert_eq!(run.complaints().len(), 1);
}

#[test]
fn files_are_rewritten_whole_while_the_program_runs() {
    let run =
        Build::Enabled.fixture("ordinary", "watches_its_report").env("PDBG_EVERY", "20ms").run();
    let calls = run.stdout.lines().map(|json| parse(json).probe("ordinary::step").calls);
    assert_eq!(calls.collect::<Vec<_>>(), [1, 2]);
    assert_eq!(run.report().probe("ordinary::step").calls, 2);
}
