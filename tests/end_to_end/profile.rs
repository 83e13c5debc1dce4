//! Counts and times, against programs for which they are known.

use pdbg::report::{ObjectKind, ProbeKind, Time};

use crate::harness::{Rows, run};

const MS: u64 = 1_000_000;

fn share(part: u64, of: &Time) -> f64 {
    part as f64 / of.total_ns() as f64
}

#[test]
fn probes_are_named_and_placed_as_written() {
    let run = run("profile", "names");
    let report = run.report();
    let mut rows: Vec<_> = report
        .probes
        .iter()
        .map(|probe| (probe.name.as_str(), probe.kind, probe.calls, probe.iterations))
        .collect();
    rows.sort_by_key(|row| row.0);
    let expected = [
        ("profile::<Grid as Drop>::drop", ProbeKind::Function, 3, None),
        ("profile::Grid::get", ProbeKind::Function, 2, None),
        ("profile::Grid::renamed", ProbeKind::Function, 1, None),
        ("profile::Grid::renamed/inside", ProbeKind::Block, 1, None),
        ("profile::names", ProbeKind::Function, 1, None),
        ("profile::names/for#1", ProbeKind::Loop, 1, Some(3)),
        ("profile::names/step", ProbeKind::Block, 3, None),
    ];
    assert_eq!(rows, expected);
    let looped = report.probe("profile::names/for#1");
    assert_eq!(
        (looped.file.as_str(), u64::from(looped.line)),
        ("src/bin/profile.rs", run.printed("line"))
    );
}

#[test]
fn the_json_has_the_promised_fields() {
    let json: serde_json::Value =
        serde_json::from_str(&run("blame", "lock").json.unwrap()).unwrap();
    let time = "compute_ns memory_ns sync_ns blocked_ns preempted_ns";
    for (path, fields) in [
        ("", "format wall_ns cores"),
        ("/time", time),
        ("/threads/0", "name"),
        ("/threads/0/time", time),
        ("/probes/0", "name kind file line calls iterations"),
        ("/probes/0/total", time),
        ("/probes/0/self", time),
        ("/objects/0", "name kind file line operations waits wait_ns"),
        ("/waits/0", "object kind waiter wait_ns idle"),
        ("/waits/0/causes/0", "probe ns"),
        ("/critical_path/0", "probe ns"),
        ("/overhead", "estimated_ns lost_events"),
    ] {
        for field in fields.split(' ') {
            assert!(json.pointer(&format!("{path}/{field}")).is_some(), "no {path}/{field}");
        }
    }
    assert_eq!(
        (&json["objects"][0]["kind"], &json["probes"][0]["kind"]),
        (&"mutex".into(), &"function".into())
    );
}

#[test]
fn calls_and_iterations_are_exact_in_each_threads_tree() {
    let report = run("profile", "counts").report();
    assert_eq!(report.probe("profile::leaf").calls, 6_000_001);
    assert_eq!(report.probe("profile::branch/for#1").iterations, Some(6_000_000));
    let tree = report.thread("worker-1").call_tree[1..]
        .iter()
        .map(|call| (call.depth, call.probe.as_str(), call.calls));
    let expected = [
        (1, "profile::branch", 1_000),
        (2, "profile::branch/for#1", 1_000),
        (3, "profile::leaf", 2_000_000),
    ];
    assert_eq!(tree.collect::<Vec<_>>(), expected);
}

#[test]
fn recursion_counts_every_call_and_its_time_once() {
    let report = run("profile", "recursion").report();
    assert_eq!(report.probe("profile::fibonacci").calls, 29_860_703);
    for probe in ["profile::ping", "profile::pong"].map(|name| report.probe(name)) {
        assert_eq!(probe.calls, 10_000);
        assert!((90 * MS..200 * MS).contains(&probe.total.running_ns()));
    }
}

#[test]
fn objects_have_one_row_for_each_name_or_place() {
    let run = run("profile", "objects");
    let (report, line) = (run.report(), run.printed("line"));
    for (name, kind, operations) in [
        ("journal".to_owned(), ObjectKind::Mutex, 200_000),
        ("table".to_owned(), ObjectKind::RwLock, 200_002),
        ("step".to_owned(), ObjectKind::Barrier, 2),
        (format!("src/bin/profile.rs:{}", line + 1), ObjectKind::Mutex, 50_000),
        (format!("Vec<String> at src/bin/profile.rs:{}", line + 2), ObjectKind::Mutex, 1),
        (format!("src/bin/profile.rs:{}", line + 3), ObjectKind::Condvar, 1),
    ] {
        assert_eq!(
            (report.object(&name).kind, report.object(&name).operations),
            (kind, operations)
        );
    }
    assert_eq!(report.object("step").waits, 1);
    assert!(report.object("held").hold_ns.unwrap() >= 100 * MS);
}

#[test]
fn very_many_threads_are_all_counted() {
    let report = run("profile", "many_threads").report();
    assert_eq!(report.threads.iter().map(|thread| thread.count).sum::<u64>(), 2_001);
    assert_eq!(report.probe("profile::leaf").calls, 20_000);
}

#[test]
fn hot_calls_share_their_callers_time_in_proportion() {
    let report = run("profile", "hot_calls").report();
    let all = report.probe("profile::hot_calls").total.running_ns() as f64;
    for (name, truth) in
        [("profile::short", 1.0 / 6.0), ("profile::long", 0.5), ("profile::hot_calls", 1.0 / 3.0)]
    {
        let share = report.probe(name).own.running_ns() as f64 / all;
        assert!((share - truth).abs() < 0.12, "{name} has {share}");
    }
    assert!(report.probe("profile::short").percentiles.unwrap().sampled);
}

#[cfg(target_os = "linux")]
mod with_the_kernels_accounts {
    use super::*;

    #[test]
    fn the_five_parts_add_up_to_a_threads_life_and_sleep_is_blocked() {
        let run = run("profile", "sleep_and_work");
        let report = run.report();
        for worker in ["worker-0", "worker-1"] {
            let parts = report.thread(worker).time.total_ns() as f64;
            assert!((parts / run.printed(worker) as f64 - 1.0).abs() < 0.02);
        }
        assert!(
            report.thread("main").time.total_ns().abs_diff(report.wall_ns) < report.wall_ns / 50
        );
        let (nap, toil) = (report.probe("profile::nap").own, report.probe("profile::toil").own);
        assert!(nap.blocked_ns > 550 * MS && nap.running_ns() < 60 * MS);
        assert!(toil.blocked_ns < 60 * MS && (570 * MS..700 * MS).contains(&toil.running_ns()));
    }

    #[test]
    fn four_threads_to_a_core_are_mostly_preempted() {
        let report = run("profile", "crowded").report();
        let toil = report.probe("profile::toil");
        assert!(share(toil.own.preempted_ns, &toil.own) > 0.6);
        assert!((toil.own.running_ns() as f64 / (toil.calls * 30 * MS) as f64 - 1.0).abs() < 0.15);
    }

    #[test]
    fn the_wait_for_a_core_after_a_sleep_is_preempted() {
        let time = run("profile", "crowded_sleepers").report().thread("worker-0").time;
        assert!(time.blocked_ns > 60 * MS && time.preempted_ns > time.blocked_ns);
    }

    #[test]
    fn a_rare_long_call_or_sleep_of_a_hot_probe_is_not_lost() {
        let quick =
            |scenario| run("profile", scenario).report().probe("profile::usually_quick").own;
        assert!(quick("rare_long_call").running_ns() > 240 * MS);
        assert!(quick("rare_sleep").blocked_ns > 190 * MS);
    }

    #[test]
    fn a_hot_probe_that_slows_is_timed_again() {
        let report = run("profile", "slows_down").report();
        let takes = report.probe("profile::takes");
        assert!(takes.own.blocked_ns > 400 * MS && takes.percentiles.unwrap().max_ns >= 5 * MS);
    }

    #[test]
    #[cfg(target_arch = "x86_64")]
    fn random_access_is_memory_time_only_out_of_the_cache() {
        for (scenario, range) in [("out_of_cache", 0.7..1.01), ("in_cache", 0.0..0.3)] {
            let report = run("profile", scenario).report();
            for name in ["profile::gather", "profile::chase", "profile::scatter"] {
                let time = report.probe(name).own;
                let stalled = time.memory_ns.unwrap() as f64 / time.running_ns() as f64;
                assert!(range.contains(&stalled), "{name} has {stalled}");
            }
        }
    }
}
