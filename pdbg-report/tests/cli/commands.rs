//! `compare` and `scale` on commands that know nothing of pdbg.

use std::fs;

use crate::harness::{Desk, Ended};

fn compare(desk: &Desk, options: &str, base: &str, new: &str) -> Ended {
    Ended::of(desk.command(&format!("compare {options}")).args([
        "--base-cmd",
        base,
        "--new-cmd",
        new,
    ]))
}

#[test]
fn a_command_gets_a_verdict_on_its_time() {
    let desk = Desk::new();
    compare(&desk, "--json c.json", "true", "sleep 0.1").expect(1, &["Slower", "only their times"]);
    let result: serde_json::Value =
        serde_json::from_slice(&fs::read(desk.path("c.json")).unwrap()).unwrap();
    assert_eq!(result["verdict"], "slower");
    compare(&desk, "--strict", "sleep 0.1", "echo noise; echo noise >&2").expect(0, &["Pass"]);
}

#[test]
fn a_command_that_fails_is_never_a_fast_run() {
    let desk = Desk::new();
    compare(&desk, "", "true", "echo broken >&2; exit 3")
        .expect(2, &["exit status: 3", "| broken"]);
    compare(&desk, "", "no-such-program", "true").expect(2, &["no-such-program"]);
    compare(&desk, "", "true", "kill -9 $$").expect(2, &["SIGKILL"]);
    compare(&desk, "", "true", " ").expect(2, &["empty"]);
    compare(&desk, "", "true", "echo >>runs; test $(wc -l <runs) -lt 4").expect(2, &["failed"]);
}

#[test]
fn the_time_limit_ends_a_comparison_without_a_verdict() {
    let desk = Desk::new();
    compare(&desk, "--time-limit 1ns", "true", "true").expect(0, &["Inconclusive", "time for 1"]);
    compare(&desk, "--time-limit 1ns --strict", "true", "true").expect(1, &["Inconclusive"]);
}

#[test]
fn criterion_s_own_times_stand_in_for_the_process_s() {
    let desk = Desk::new();
    desk.write(
        "bench",
        r#"mkdir -p "$CRITERION_HOME/sum/new" && cd "$CRITERION_HOME/sum/new"
        echo '{"full_id": "sum"}' >benchmark.json
        echo "{\"median\": {\"point_estimate\": $1}}" >estimates.json"#,
    );
    compare(&desk, "", "sh bench 100.0", "sh bench 110.0")
        .expect(1, &["sum: Slower: +10.0%", "per iteration"]);
}

#[test]
fn scale_gives_the_count_in_both_ways() {
    let desk = Desk::new();
    let mut command = desk.command("scale --threads 3,1 --runs 2 --cmd");
    Ended::of(command.arg("echo -j{threads} $RAYON_NUM_THREADS >>seen"))
        .expect(0, &["from 1 to 3 threads"]);
    assert_eq!(fs::read_to_string(desk.path("seen")).unwrap(), "-j1 1\n-j3 3\n".repeat(2));
    desk.pdbg("scale --threads 1,2 --cmd false").expect(2, &["failed"]);
    desk.pdbg("scale --threads 2,2 --cmd true").expect(2, &["two counts"]);
    desk.pdbg("scale --threads 0,2 --cmd true").expect(2, &["1 or more"]);
}
