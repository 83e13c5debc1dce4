//! `run`, `scale` and criterion, on a workspace that knows pdbg by another name.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use cargo_pdbg::gate;
use pdbg_report::FindingKind;

use crate::harness::{Exited, TestDir};
use crate::repository::{constant, manifest};

#[test]
fn run_enables_pdbg_and_leaves_the_output_and_status_to_the_program() {
    let dir = TestDir::new();
    let exited = Exited::of(&mut dir.on_project("run", "-- 2 5 1 7"))
        .expect(7, &["pdbg solver:", "Saved as"]);
    assert_eq!(exited.stdout, "started in solver\n20\n");
    let report = gate::read(&dir.target().join("pdbg/report.json")).unwrap();
    assert!(report.objects.iter().any(|object| object.name == "journal" && object.operations == 2));
}

#[test]
fn run_reaches_pdbg_through_another_member() {
    let exited = Exited::of(&mut TestDir::new().on_project("run", "-p thin"))
        .expect(0, &["pdbg thin:", "solver::sum"]);
    assert_eq!(exited.stdout, "6\n");
}

#[test]
fn run_enables_pdbg_in_a_member_under_the_first_resolver() {
    let dir = TestDir::new();
    manifest(&dir, "pdbg", "pdbg", "[features]\nenabled = []\n[workspace]");
    dir.write("pdbg/src/lib.rs", "pub const IS_ON: bool = cfg!(feature = \"enabled\");");
    constant(
        &dir,
        "all",
        "root",
        "[workspace]\nmembers = ['direct', 'thin']\nresolver = '1'",
        "\"\"",
    );
    manifest(&dir, "all/direct", "direct", "pdbg.path = '../../pdbg'");
    dir.write("all/direct/src/lib.rs", "pub use pdbg::IS_ON;");
    manifest(&dir, "all/thin", "thin", "direct.path = '../direct'");
    for member in ["direct", "thin"] {
        dir.write(
            &format!("all/{member}/src/main.rs"),
            "fn main() { print!(\"{}\", direct::IS_ON) }",
        );
    }
    for member in ["direct", "thin"] {
        let exited = dir.pdbg(&format!("run --manifest-path all/Cargo.toml -p {member}"));
        assert_eq!(exited.expect(0, &[]).stdout, "true");
    }
}

#[test]
fn run_says_why_there_is_no_report() {
    let dir = TestDir::new();
    Exited::of(dir.on_project("run", "-- 1 1 1 0").env("PDBG", "off"))
        .expect(0, &["no report: PDBG=off"]);
    Exited::of(&mut dir.on_project("run", "--bin missing")).expect(2, &["could not build"]);
    let budget = [("PDBG", "off"), ("PDBG_BUDGET", "pdbg.toml")];
    Exited::of(dir.on_project("run", "-- 1 1 1 0").envs(budget)).expect(2, &["PDBG_BUDGET"]);
}

#[test]
#[cfg(target_os = "linux")]
fn run_passes_a_signal_on_and_waits_for_the_report() {
    let dir = TestDir::new();
    let mut command = dir.on_project("run", "-- 1 1 600000 0");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    assert!(
        Command::new("sh")
            .arg("-c")
            .arg(format!("kill {}", child.id()))
            .status()
            .unwrap()
            .success()
    );
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.signal(), Some(15));
    assert!(String::from_utf8_lossy(&output.stderr).contains("pdbg  solver:"));
}

#[test]
fn scale_finds_the_work_that_every_thread_repeats() {
    let dir = TestDir::new();
    let mut command =
        dir.on_project("scale", "--threads 6,1 --runs 1 -o s.json -- {threads} 4000000 0 0");
    Exited::of(&mut command).expect(0, &["from 1 to 6 threads", "running in solver::sum"]);
    let report = dir.report("s.json");
    assert_eq!(report.scaling.iter().map(|step| step.threads).collect::<Vec<_>>(), [1, 6]);
    // With a core for every thread or with none to spare, it is most of the run.
    let found = report.findings.iter().find(|finding| finding.kind == FindingKind::ExtraWork);
    assert_eq!(found.map(|found| &*found.probe), Some("solver::sum"), "{report:#?}");
}

#[test]
fn compare_names_the_lock_and_the_code_under_it() {
    let dir = TestDir::new();
    dir.record("built.json", "1 1 1");
    let [base, new] = [1, 150].map(|millis| format!("\"$SOLVER\" 2 1 {millis} 0"));
    let mut command = dir.command("compare");
    command
        .args(["--base-cmd", &base, "--new-cmd", &new])
        .env("SOLVER", dir.target().join("pdbg/solver"));
    Exited::of(&mut command)
        .expect(1, &["Slower", "Waiting at", "journal", "caused by solver::flush"]);
}

#[test]
fn each_of_criterion_s_benchmarks_gets_a_report_that_the_gate_reads() {
    let dir = TestDir::new();
    let mut command = dir.on_project("run", "--bench sums");
    Exited::of(command.env("CRITERION_HOME", dir.path("base")))
        .expect(0, &["pdbg sums/plain:", "pdbg sums/locked:"]);
    let [plain, locked] =
        ["plain", "locked"].map(|name| dir.report(&format!("base/sums/{name}/profile/pdbg.json")));
    assert_eq!((plain.probes.len(), plain.objects.len()), (1, 0));
    assert!(locked.objects.iter().any(|object| object.name == "journal"));
    dir.pdbg("compare base base")
        .expect(0, &["sums/plain: Pass", "per iteration", "sums/locked: Pass"]);
    // As an earlier version saved it.
    std::fs::remove_file(dir.path("base/sums/plain/profile/estimates.json")).unwrap();
    dir.pdbg("compare base base").expect(0, &["per call of solver::sum", "set-up included"]);

    let listed = Exited::of(&mut dir.on_project("run", "--bench sums -- --list"));
    assert_eq!(listed.stdout.trim(), "sums/plain: benchmark\nsums/locked: benchmark");
}

#[test]
fn a_child_that_outlives_the_program_does_not_overwrite_its_report() {
    let dir = TestDir::new();
    let threads_by_file = |json: &str| {
        let mut command = dir.on_project("run", "-- 1 1 1 0");
        // The child has the same output, which is read to its end.
        Exited::of(command.env("LEAVES_CHILD", "3 5 40 0").env("PDBG_JSON", json)).expect(0, &[]);
        let files = std::fs::read_dir(&dir.directory).unwrap().map(|file| file.unwrap().path());
        let mut threads =
            Vec::from_iter(files.map(|file| cargo_pdbg::gate::read(&file).unwrap().threads.len()));
        threads.sort_unstable();
        threads
    };
    assert_eq!(threads_by_file("a.json"), [2]);
    assert_eq!(threads_by_file("{pid}.json"), [2, 2, 4]);
}
