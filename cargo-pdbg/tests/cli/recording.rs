//! `record`, and `run`, `compare` and `scale` on programs that know nothing of pdbg.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use pdbg_report::{FindingKind, Report};
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use rustix::process::{Pid, Signal, getuid, kill_process};

use crate::harness::{Exited, TestDir};

const SOURCE: &str = include_str!("programs/sleepy_lock.rs");
const LOCK: &str = "mutex at app.rs:12";

/// A directory with the program `app`, built with these further flags.
pub fn with_app(flags: &str) -> TestDir {
    with_program(SOURCE, flags)
}

fn with_program(source: &str, flags: &str) -> TestDir {
    let dir = TestDir::new();
    dir.write("app.rs", source);
    let mut rustc = Command::new("rustc");
    rustc.args(["-O", "-Cdebuginfo=line-tables-only", "app.rs"]).args(flags.split_whitespace());
    Exited::of(rustc.current_dir(&dir.directory)).expect(0, &[]);
    dir
}

/// `record` on a script, with the JSON going to `a.json`.
fn script(dir: &TestDir, text: &str) -> Command {
    let mut command = dir.command("record -- bash -c");
    command.arg(text).env("PDBG_JSON", "a.json");
    command
}

fn waits_at_the_lock(report: &Report) -> u64 {
    report.objects.iter().find(|object| object.name == LOCK).map_or(0, |object| object.waits)
}

/// Starts `command`, and waits for its first line.
fn started(command: &mut Command) -> Child {
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    child
}

fn send(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

#[test]
fn an_unedited_program_gets_a_finding_and_every_file() {
    let dir = with_app("");
    let files = ["JSON", "HTML", "TRACE", "PROMETHEUS"].map(|kind| (format!("PDBG_{kind}"), kind));
    let exited = Exited::of(dir.command("record -- ./app 30").envs(files.clone()));
    assert_eq!(exited.expect(0, &["pdbg app:", "Lock contention", LOCK]).stdout, "");
    assert_eq!(dir.report("JSON").findings[0].kind, FindingKind::LockContention);
    for (_, file) in files {
        assert!(fs::read_to_string(dir.path(file)).unwrap().contains("mutex "), "{file}");
    }
}

#[test]
fn a_deadlock_at_stds_locks_has_both_lines() {
    let dir = with_program(include_str!("programs/deadlock.rs"), "");
    dir.pdbg("record -- ./app").expect(0, &["1. Deadlock at app.rs:", "app.rs:15", "app.rs:20"]);
}

#[test]
fn a_window_leaves_out_what_came_before_but_a_budget_does_not() {
    let dir = with_app("");
    dir.write("budget.toml", format!("object.'{LOCK}'.max_wait_share = 0.01"));
    let mut command = script(&dir, "./app 10; sleep 2.5");
    command.env("PDBG_WINDOW", "1s").env("PDBG_BUDGET", "budget.toml");
    Exited::of(&mut command).expect(1, &["max_wait_share"]);
    let report = dir.report("a.json");
    assert!(waits_at_the_lock(&report) == 0 && report.wall_ns < 2_000_000_000);
}

#[test]
fn input_output_and_the_status_are_the_programs() {
    let dir = TestDir::new();
    dir.write("input", "text");
    let mut command = script(&dir, "cat; echo warning >&2; exit 7");
    command.stdin(fs::File::open(dir.path("input")).unwrap()).env("PDBG_REPORT", "None");
    let exited = Exited::of(&mut command);
    assert_eq!((exited.status, &*exited.stdout, &*exited.stderr), (Some(7), "text", "warning\n"));
    let killed = script(&dir, "kill -9 $$").output().unwrap();
    assert_eq!(killed.status.signal(), Some(9));
    assert!(String::from_utf8_lossy(&killed.stderr).contains("no report"));
    dir.pdbg("record -- no-such-program").expect(2, &["cannot run `no-such-program`"]);
}

#[test]
fn a_broken_or_full_stderr_loses_neither_the_status_nor_the_file() {
    let (_reader, full) = io::pipe().unwrap();
    let broken = io::pipe().unwrap().1;
    let flags = fcntl_getfl(&full).unwrap();
    fcntl_setfl(&full, flags | OFlags::NONBLOCK).unwrap();
    while (&full).write(&[0; 512]).is_ok() {}
    fcntl_setfl(&full, flags).unwrap();
    let disk = fs::File::options().write(true).open("/dev/full").unwrap();
    for stderr in [Stdio::from(full), broken.into(), disk.into()] {
        let dir = TestDir::new();
        assert_eq!(script(&dir, "exit 7").stderr(stderr).status().unwrap().code(), Some(7));
        assert_eq!(dir.report("a.json").program, "bash");
    }
}

#[test]
fn a_script_gives_one_report_which_no_other_process_overwrites() {
    let dir = with_app("");
    let text = "./app 20; ./app 20; PDBG_JSON=own.json cat /dev/null; true";
    let exited = Exited::of(script(&dir, text).env("PDBG_EVERY", "often"));
    let printed = exited.expect(0, &["hardly ran: bash, cat."]).stderr;
    assert_eq!(["pdbg  ", "PDBG_EVERY"].map(|text| printed.matches(text).count()), [1, 1]);
    let report = dir.report("a.json");
    assert_eq!((&*report.program, waits_at_the_lock(&report)), ("app", 2));
    assert!(!dir.path("own.json").exists());
}

#[test]
fn a_program_that_links_pdbg_reports_for_itself() {
    let dir = TestDir::new();
    dir.record("built.json", "1 1 1");
    let mut command = script(&dir, "\"$SOLVER\" 2 5 1 7; exit");
    Exited::of(command.env("SOLVER", dir.target().join("pdbg/solver"))).expect(7, &["journal"]);
    assert_eq!(dir.report("a.json").program, "solver");
}

#[test]
fn a_budget_holds_for_the_whole_command_and_fails_none_of_its_processes() {
    let dir = with_app("");
    let check = |budget: &str, text: &str| {
        dir.write("pdbg.toml", budget);
        Exited::of(script(&dir, text).env("PDBG_BUDGET", "pdbg.toml"))
    };
    check("run.max_wall = '1h'", "./app 1").expect(0, &[]);
    check("run.max_wall = '1ms'", "./app 5 && echo went on").expect(1, &["went on", "over budget"]);
    check("run.max_wall = '1ms'", "./app 5; exit 9").expect(9, &["over budget"]);
    check("run.max_wal = '1h'", "./app 1").expect(2, &["max_wal"]);
    let off = [("PDBG", "off"), ("PDBG_BUDGET", "pdbg.toml")];
    Exited::of(script(&dir, "true").envs(off)).expect(2, &["PDBG=off", "not checked"]);
}

#[test]
fn signals_reach_the_program_and_ignored_ones_stay_ignored() {
    let dir = with_app("");
    let mut child = started(&mut script(&dir, "exec ./app 20 wait"));
    send(&child, Signal::TERM);
    assert_eq!(child.wait().unwrap().signal(), Some(15));
    assert_eq!(waits_at_the_lock(&dir.report("a.json")), 1);

    let mut child =
        started(&mut script(&dir, "trap 'exit 5' USR1; echo; while sleep 0.05; do :; done"));
    send(&child, Signal::USR1);
    assert_eq!(child.wait().unwrap().code(), Some(5));

    let mut ignoring = Command::new("nohup");
    ignoring.args([
        env!("CARGO_BIN_EXE_cargo-pdbg"),
        "record",
        "bash",
        "-c",
        "kill -HUP $$; exit 6",
    ]);
    Exited::of(ignoring.env("XDG_CACHE_HOME", dir.path("cache"))).expect(6, &[]);
}

#[test]
fn the_files_are_rewritten_while_the_program_runs() {
    let dir = with_app("");
    let mut child = started(script(&dir, "exec ./app 20 wait").env("PDBG_EVERY", "50ms"));
    let is_seen = (0..3_000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        dir.path("a.json").exists() && dir.report("a.json").objects.iter().any(|it| it.waits > 0)
    });
    send(&child, Signal::TERM);
    assert!(child.wait().is_ok() && is_seen);
}

#[test]
fn a_stripped_program_is_told_how_to_get_names() {
    with_app("-Cstrip=symbols").pdbg("record ./app 10").expect(0, &["pdbg app:", "strip = false"]);
}

#[test]
fn a_stripped_program_has_the_names_of_its_separate_file() {
    let dir = with_app("");
    for arguments in
        ["--only-keep-debug app app.debug", "--strip-all --add-gnu-debuglink=app.debug app"]
    {
        Exited::of(Command::new("objcopy").args(arguments.split(' ')).current_dir(&dir.directory))
            .expect(0, &[]);
    }
    let printed = dir.pdbg("record ./app 30").expect(0, &["Lock contention", LOCK]).stderr;
    assert!(!printed.contains("stripped"), "{printed}");
}

#[test]
fn a_static_program_gets_its_threads_times_and_no_clean_bill() {
    let dir = with_app("-Ctarget-feature=+crt-static");
    let exited = Exited::of(dir.command("record ./app 30").env("PDBG_JSON", "a.json"));
    assert!(!exited.expect(0, &["linked statically", "No finding"]).stderr.contains("Healthy"));
    let report = dir.report("a.json");
    assert_eq!(report.threads.iter().map(|thread| thread.count).sum::<u64>(), 3);
    assert!(report.time.blocked_ns > 600_000_000 && report.cut_short.is_some(), "{report:#?}");
}

#[test]
#[ignore = "needs musl-gcc and make, and `.ci/run musl` runs it"]
fn a_program_for_musl_runs_as_the_command_and_as_a_child() {
    let dir = with_app("");
    dir.write("musl.c", "int main() { return 3; }");
    dir.write("Makefile", "all:\n\t./musl || ./app 20\n");
    let mut compiler = Command::new("musl-gcc");
    Exited::of(compiler.args(["musl.c", "-o", "musl"]).current_dir(&dir.directory)).expect(0, &[]);
    dir.pdbg("record ./musl").expect(3, &["not for this processor with glibc"]);
    Exited::of(&mut script(&dir, "./musl; exit")).expect(3, &[]);
    // The token in the library's name passes through make, which expands such words elsewhere.
    let printed = dir.pdbg("record make").expect(0, &[LOCK]).stderr;
    assert!(!printed.contains("libpdbg"), "{printed}");
}

/// Only root can give a file away, or become another user.
#[test]
fn programs_that_change_their_user() {
    const NOBODY: u32 = 65_534;
    if !getuid().is_root() {
        return;
    }
    let dir = with_app("");
    chown(dir.path("app"), Some(NOBODY), None).unwrap();
    fs::set_permissions(dir.path("app"), fs::Permissions::from_mode(0o4755)).unwrap();
    dir.pdbg("record ./app 5").expect(0, &["pdbg app:", "special rights"]);
    let mut command = dir.command("record -- setpriv --reuid=65534 bash -c true");
    // The other user must be able to read the library too.
    let cache =
        tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o755)).tempdir().unwrap();
    command.env("XDG_CACHE_HOME", cache.path()).env("PDBG_JSON", "a.json");
    assert!(!Exited::of(&mut command).expect(0, &[]).stderr.contains("pdbg: "));
    assert_eq!(dir.report("a.json").program, "bash");
}

#[test]
fn a_cache_that_the_loader_cannot_use_is_passed_over_and_a_damaged_one_is_mended() {
    let dir = with_app("");
    let record = |cache: &str| {
        let exited =
            Exited::of(dir.command("record ./app 1").env("XDG_CACHE_HOME", dir.path(cache)));
        assert!(!exited.expect(0, &["pdbg app:"]).stderr.contains("ld.so"));
    };
    ["my cache", "app", "cache"].into_iter().for_each(record);
    let mut files = walkdir::WalkDir::new(dir.path("cache")).into_iter().map(Result::unwrap);
    let library = files.find(|file| file.file_type().is_file()).unwrap();
    fs::write(library.path(), vec![0; library.metadata().unwrap().len() as usize]).unwrap();
    record("cache");
}

#[test]
fn run_records_a_package_that_does_not_link_pdbg_and_edits_nothing() {
    const MANIFEST: &str = "[package]\nname = 'plain'\nedition = '2024'";
    let dir = TestDir::new();
    dir.write("Cargo.toml", MANIFEST);
    dir.write("src/main.rs", SOURCE);
    dir.pdbg("run -- 30").expect(0, &["Lock contention", "mutex at src/main.rs:12", "Saved as"]);
    assert_eq!(fs::read_to_string(dir.path("Cargo.toml")).unwrap(), MANIFEST);
    Exited::of(&mut dir.on_project("run", "--bin unlinked")).expect(0, &["pdbg unlinked:"]);
    let saved = cargo_pdbg::gate::read(&dir.target().join("pdbg/report.json"));
    assert_eq!(saved.unwrap().program, "unlinked");
}

#[test]
fn compare_times_plain_runs_and_records_others_to_explain() {
    let dir = with_app("");
    let side = |holds| format!("echo \"${{LD_PRELOAD:+recorded}}\" >>runs; exec ./app {holds}");
    let mut command = dir.command("compare --json c.json");
    command.args(["--base-cmd", &side(1), "--new-cmd", &side(15)]);
    let printed = Exited::of(&mut command).expect(1, &["Slower", LOCK]).stdout;
    assert!(!printed.contains("only their times"), "{printed}");
    let result: serde_json::Value =
        serde_json::from_slice(&fs::read(dir.path("c.json")).unwrap()).unwrap();
    // One pair warms up.
    let plain = 2 * (1 + result["workloads"][0]["pairs"].as_u64().unwrap() as usize);
    assert_eq!(
        fs::read_to_string(dir.path("runs")).unwrap(),
        "\n".repeat(plain) + &"recorded\n".repeat(6)
    );
}

#[test]
fn scale_does_so_too() {
    let dir = with_app("");
    let mut command = dir.command("scale --threads 1,20 --runs 1 -o s.json --cmd");
    command.arg("echo \"${LD_PRELOAD:+recorded}\" >>runs; exec ./app {threads}");
    Exited::of(&mut command).expect(0, &["from 1 to 20 threads"]);
    assert_eq!(fs::read_to_string(dir.path("runs")).unwrap(), "\n\nrecorded\nrecorded\n");
    assert_eq!(dir.report("s.json").scaling[1].objects[0].object, LOCK);
}
