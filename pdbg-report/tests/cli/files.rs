//! `report`, `check`, `merge` and `compare` on the saved reports of real runs.

use std::fs;

use crate::harness::Desk;

#[test]
fn every_command_has_help() {
    let desk = Desk::new();
    for action in ["run", "report", "check", "compare", "scale", "merge"] {
        desk.pdbg("--help").expect(0, &[action]);
        desk.pdbg(&format!("{action} --help")).expect(0, &[&format!("Usage: cargo pdbg {action}")]);
    }
    desk.pdbg("compare --stirct a b").expect(2, &["--strict"]);
    desk.pdbg("compare a.json").expect(2, &["two reports"]);
}

#[test]
fn report_renders_what_was_saved() {
    let desk = Desk::new();
    desk.record("a.json", "2 1 1");
    desk.pdbg("report a.json").expect(0, &["pdbg solver:"]);
    desk.pdbg("report a.json --format FULL").expect(0, &["Call tree"]);
    assert_eq!(
        desk.pdbg("report a.json --format json").stdout,
        fs::read_to_string(desk.path("a.json")).unwrap()
    );
    desk.pdbg("report a.json -o missing/a.txt").expect(2, &["cannot write missing/a.txt"]);
}

#[test]
fn one_acquisition_too_many_fails() {
    let desk = Desk::new();
    desk.write("pdbg.toml", "\u{feff}[object.journal]\r\nmax_acquisitions = 2\r\n");
    desk.record("two.json", "2 1 0");
    desk.record("three.json", "3 1 0");
    desk.pdbg("check two.json --budget pdbg.toml").expect(0, &["Within budget"]);
    desk.pdbg("check three.json two.json")
        .expect(1, &["FAIL pdbg.toml:2:", "acquisitions 3", "solver/src/lib.rs:"]);
}

#[test]
fn merge_sums_processes_and_may_replace_one_of_its_inputs() {
    let desk = Desk::new();
    desk.record("a.json", "2 1 0");
    desk.record("b.json", "3 1 0");
    desk.pdbg("merge a.json b.json a.json --output a.json").expect(0, &[]);
    assert!(desk.report("a.json").probes.iter().all(|probe| probe.calls == 7));

    let before = fs::read(desk.path("a.json")).unwrap();
    desk.pdbg("merge a.json missing.json --output a.json").expect(2, &["missing.json"]);
    assert_eq!(fs::read(desk.path("a.json")).unwrap(), before);
}

#[test]
fn an_inconclusive_comparison_fails_only_if_strict() {
    let desk = Desk::new();
    desk.record("a.json", "2 1 0");
    let mut slower = desk.report("a.json");
    slower.wall_ns += slower.wall_ns / 2;
    desk.write("b.json", serde_json::to_vec(&slower).unwrap());
    desk.pdbg("compare --strict a.json a.json").expect(0, &["Pass"]);
    desk.pdbg("compare a.json b.json").expect(0, &["Inconclusive"]);
    desk.pdbg("compare a.json b.json --strict").expect(1, &["Inconclusive"]);
}

#[test]
fn every_command_refuses_a_bad_file_with_its_name_and_line() {
    let desk = Desk::new();
    desk.record("good.json", "2 1 0");
    desk.write("pdbg.toml", "run.max_wall = '1h'");
    let good = fs::read_to_string(desk.path("good.json")).unwrap();
    for (content, cause) in [
        (&good.as_bytes()[..good.len() / 2], "truncated"),
        (good.replace("\"format\":1", "\"format\":2").as_bytes(), "newer"),
        (b"", "empty"),
        (b"\xff\xfe{\0", "UTF-8"),
    ] {
        desk.write("bad.json", content);
        for line in ["report", "check", "merge good.json", "compare good.json"] {
            let ended =
                desk.pdbg(&format!("{line} bad.json")).expect(2, &["error: bad.json:1: ", cause]);
            assert_eq!(ended.stdout, "");
        }
    }
    desk.write("pdbg.toml", "\n[probe.'solver::flsh']\nmax_calls = 1");
    desk.pdbg("check good.json").expect(2, &["pdbg.toml:2: ", "Did you mean `solver::flush`?"]);
    desk.write("pdbg.toml", "#".repeat((1 << 20) + 1));
    desk.pdbg("check good.json").expect(2, &["limit of 1 MiB"]);
}
