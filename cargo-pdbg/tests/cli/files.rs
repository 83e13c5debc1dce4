//! `report`, `check`, `merge` and `compare` on the saved reports of real runs.

use std::fs;

use pdbg_report::FORMAT;

use crate::harness::TestDir;

#[test]
fn every_command_has_help() {
    let dir = TestDir::new();
    for action in ["run", "report", "check", "compare", "scale", "merge"] {
        dir.pdbg("--help").expect(0, &[action]);
        dir.pdbg(&format!("{action} --help")).expect(0, &[&format!("Usage: cargo pdbg {action}")]);
    }
    dir.pdbg("compare --stirct a b").expect(2, &["--strict"]);
    dir.pdbg("compare a.json").expect(2, &["two reports"]);
}

#[test]
fn report_renders_what_was_saved() {
    let dir = TestDir::new();
    dir.record("a.json", "2 1 1");
    dir.pdbg("report a.json").expect(0, &["pdbg solver:"]);
    dir.pdbg("report a.json --format FULL").expect(0, &["Call tree"]);
    assert_eq!(
        dir.pdbg("report a.json --format json").stdout,
        fs::read_to_string(dir.path("a.json")).unwrap()
    );
    dir.pdbg("report a.json -o missing/a.txt").expect(2, &["cannot write missing/a.txt"]);
}

#[test]
fn one_acquisition_too_many_fails() {
    let dir = TestDir::new();
    dir.write("pdbg.toml", "\u{feff}[object.journal]\r\nmax_acquisitions = 2\r\n");
    dir.record("two.json", "2 1 0");
    dir.record("three.json", "3 1 0");
    dir.pdbg("check two.json --budget pdbg.toml").expect(0, &["Within budget"]);
    dir.pdbg("check three.json two.json")
        .expect(1, &["FAIL pdbg.toml:2:", "acquisitions 3", "solver/src/lib.rs:"]);
}

#[test]
fn merge_sums_processes_and_may_replace_one_of_its_inputs() {
    let dir = TestDir::new();
    dir.record("a.json", "2 1 0");
    dir.record("b.json", "3 1 0");
    dir.pdbg("merge a.json b.json a.json --output a.json").expect(0, &[]);
    assert!(dir.report("a.json").probes.iter().all(|probe| probe.calls == 7));

    let before = fs::read(dir.path("a.json")).unwrap();
    dir.pdbg("merge a.json missing.json --output a.json").expect(2, &["missing.json"]);
    assert_eq!(fs::read(dir.path("a.json")).unwrap(), before);
}

#[test]
fn an_inconclusive_comparison_fails_only_if_strict() {
    let dir = TestDir::new();
    dir.record("a.json", "2 1 0");
    let mut slower = dir.report("a.json");
    slower.wall_ns += slower.wall_ns / 2;
    dir.write("b.json", serde_json::to_vec(&slower).unwrap());
    dir.pdbg("compare --strict a.json a.json").expect(0, &["Pass"]);
    dir.pdbg("compare a.json b.json").expect(0, &["Inconclusive"]);
    dir.pdbg("compare a.json b.json --strict").expect(1, &["Inconclusive"]);
}

#[test]
fn every_command_refuses_a_bad_file_with_its_name_and_line() {
    let dir = TestDir::new();
    dir.record("good.json", "2 1 0");
    dir.write("pdbg.toml", "run.max_wall = '1h'");
    let good = fs::read_to_string(dir.path("good.json")).unwrap();
    let [own, next] = [FORMAT, FORMAT + 1].map(|format| format!("\"format\":{format}"));
    for (content, cause) in [
        (&good.as_bytes()[..good.len() / 2], "truncated"),
        (good.replace(&own, &next).as_bytes(), "newer"),
        (b"", "empty"),
        (b"\xff\xfe{\0", "UTF-8"),
    ] {
        dir.write("bad.json", content);
        for line in ["report", "check", "merge good.json", "compare good.json"] {
            let exited =
                dir.pdbg(&format!("{line} bad.json")).expect(2, &["error: bad.json:1: ", cause]);
            assert_eq!(exited.stdout, "");
        }
    }
    dir.write("pdbg.toml", "\n[probe.'solver::flsh']\nmax_calls = 1");
    dir.pdbg("check good.json").expect(2, &["pdbg.toml:2: ", "Did you mean `solver::flush`?"]);
    dir.write("pdbg.toml", "#".repeat((1 << 20) + 1));
    dir.pdbg("check good.json").expect(2, &["limit of 1 MiB"]);
}
