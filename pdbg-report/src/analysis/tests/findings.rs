//! What is worth an edit, and what the edit would gain.

use pdbg_core::record::{NodeId, ObjectKind::*, Outcome};

use super::trace::{MS, Object, Trace};
use crate::FindingKind::{self, *};

/// Each finding's kind, probe and speed-up.
fn found(trace: &Trace) -> Vec<(FindingKind, String, f64)> {
    let findings = trace.report().findings.into_iter();
    findings
        .map(|found| (found.kind, found.probe, (found.speedup.unwrap() * 100.0).round() / 100.0))
        .collect()
}

fn only(kind: FindingKind, probe: &str, speedup: f64) -> Vec<(FindingKind, String, f64)> {
    vec![(kind, format!("t::{probe}"), speedup)]
}

/// Brings all of `threads` through a barrier.
fn meet(trace: &mut Trace, barrier: Object, threads: usize) {
    let last = (0..threads).max_by_key(|&thread| trace.on(thread).now()).unwrap();
    let at = trace.on(last).signals(barrier, true).now();
    (0..threads)
        .filter(|&thread| thread != last)
        .for_each(|thread| _ = trace.on(thread).waits(barrier, at + 1));
}

fn imbalanced() -> Trace {
    imbalanced_among(3)
}

/// The first three of `threads` have unequal shares.
fn imbalanced_among(threads: usize) -> Trace {
    let mut trace = Trace::new(threads);
    let barrier = trace.object(Barrier, "step");
    for _ in 0..10 {
        [30, 60, 90]
            .into_iter()
            .enumerate()
            .for_each(|(thread, time)| _ = trace.on(thread).runs("relax", time * MS));
        meet(&mut trace, barrier, 3);
    }
    trace
}

#[test]
fn balanced_work_would_take_the_mean_time() {
    assert_eq!(found(&imbalanced()), only(LoadImbalance, "relax", 1.5));
}

#[test]
fn no_gain_beats_the_work_over_the_cores() {
    assert_eq!(found(&imbalanced().on_cores(2)), []);
}

#[test]
fn an_imbalance_from_losing_the_core_is_no_finding() {
    let mut trace = Trace::new(2);
    let barrier = trace.object(Barrier, "step");
    trace.on(0).spends("relax", 50 * MS, 0, 50 * MS);
    trace.on(1).runs("relax", 50 * MS);
    meet(&mut trace, barrier, 2);
    assert_eq!(found(&trace), []);
}

#[test]
fn a_lock_that_makes_a_thread_late_at_a_barrier_is_one_finding() {
    let mut trace = Trace::new(2);
    let (lock, barrier) = (trace.object(Mutex, "journal"), trace.object(Barrier, "step"));
    for round in 0..10 {
        let (first, second) = (round % 2, 1 - round % 2);
        let released = trace
            .on(first)
            .runs("outside", 20 * MS)
            .holds(lock, |held| _ = held.runs("append", 40 * MS))
            .now();
        trace.on(second).runs("outside", 20 * MS).waits(lock, released).runs("append", 40 * MS);
        meet(&mut trace, barrier, 2);
    }
    assert_eq!(found(&trace), only(LockContention, "append", 1.67));
}

#[test]
fn a_lock_whose_waiter_has_time_to_spare_is_no_finding() {
    let mut trace = Trace::new(2);
    let lock = trace.object(Mutex, "journal");
    trace.on(0).holds(lock, |held| _ = held.runs("append", 40 * MS)).runs("rest", 60 * MS);
    trace.on(1).waits(lock, 40 * MS).runs("other", 10 * MS);
    assert_eq!(found(&trace), []);
}

#[test]
fn workers_that_share_a_queue_would_share_its_work() {
    let mut trace = Trace::new(2);
    let lock = trace.object(Mutex, "jobs");
    trace.on(0).within("work", |work| _ = work.holds(lock, |held| _ = held.runs("job", 100 * MS)));
    trace.on(1).within("work", |work| _ = work.waits(lock, 100 * MS));
    assert_eq!(found(&trace), only(LockContention, "job", 2.0));
}

fn pipeline(produce: u64, consume: u64) -> Trace {
    let mut trace = Trace::new(2);
    let items = trace.object(ChannelEmpty, "items");
    for _ in 0..100 {
        let sent = trace.on(0).runs("parse", produce * MS).signals(items, false).now();
        trace.on(1).waits(items, sent).runs("store", consume * MS);
    }
    trace
}

#[test]
fn a_doubled_stage_gains_until_the_next_is_the_slowest() {
    let with_cores = |trace: Trace| trace.on_cores(4);
    assert_eq!(found(&with_cores(pipeline(10, 2))), only(SlowStage, "parse", 2.0));
    assert_eq!(found(&with_cores(pipeline(10, 8))), only(SlowStage, "parse", 1.25));
    // On two cores, between 1.67 if the three threads share them evenly and 1.43 if they do not.
    assert_eq!(found(&pipeline(10, 2)), only(SlowStage, "parse", 1.58));
}

#[test]
fn waits_while_every_core_is_busy_cost_nothing() {
    let mut trace = Trace::new(3);
    let done = trace.object(Condvar, "done");
    for _ in 0..10 {
        for worker in [1, 2] {
            trace.on(worker).within("work", |work| {
                (0..5)
                    .for_each(|_| _ = work.pass(4 * MS, 0, 0).sampled(NodeId(1), 0, [0; 16], false))
            });
        }
        let at = trace.on(1).signals(done, true).now();
        trace.on(0).waits(done, at);
    }
    trace.on(0).sleeps("linger", 200 * MS);
    assert_eq!(found(&trace.on_cores(2)), []);
}

/// The main thread runs `prelude`, starts two workers, and joins them.
fn fork_and_join(prelude: u64, extra: u64) -> Trace {
    let mut trace = Trace::new(1);
    let workers = [(); 2].map(|()| trace.object(Join, "workers"));
    trace.on(0).runs("load", prelude * MS);
    let [first, second] = [(); 2].map(|()| trace.on(0).spawns());
    trace.on(first).runs("common", 100 * MS).signals(workers[0], true).ends();
    let done = trace
        .on(second)
        .runs("common", 100 * MS)
        .runs("extra", extra * MS)
        .signals(workers[1], true)
        .now();
    trace.on(second).ends();
    trace.on(0).waits(workers[1], done);
    trace.on_cores(2)
}

#[test]
fn threads_that_end_unevenly_are_compared_with_each_other() {
    assert_eq!(found(&fork_and_join(0, 50)), only(LoadImbalance, "extra", 1.2));
}

#[test]
fn a_main_thread_that_only_joins_is_no_loss() {
    let report = fork_and_join(1, 1).report();
    assert_eq!((report.findings.len(), report.idle_ns), (0, 101 * MS));
    assert!(report.efficiency.unwrap().parallel > 0.98);
}

#[test]
fn work_before_the_threads_start_is_a_serial_section() {
    assert_eq!(found(&fork_and_join(100, 0)), only(SerialSection, "load", 1.33));
}

#[test]
fn a_sequential_program_has_no_serial_section() {
    let mut trace = Trace::new(1);
    trace.on(0).runs("all", 100 * MS);
    assert_eq!(found(&trace.on_cores(8)), []);
}

#[test]
fn work_between_two_barriers_that_only_one_does_is_a_serial_section() {
    let mut trace = Trace::new(2);
    let barrier = trace.object(Barrier, "step");
    for _ in 0..10 {
        (0..2).for_each(|thread| _ = trace.on(thread).runs("relax", 30 * MS));
        meet(&mut trace, barrier, 2);
        trace.on(0).runs("reduce", 20 * MS);
        meet(&mut trace, barrier, 2);
    }
    assert_eq!(found(&trace), only(SerialSection, "reduce", 1.25));
}

#[test]
fn work_after_a_pool_has_gone_idle_for_good_is_a_serial_section() {
    let mut trace = Trace::new(2);
    let jobs = trace.object(Condvar, "jobs");
    trace.on(0).runs("map", 100 * MS).runs("sort", 100 * MS);
    trace.on(1).runs("map", 100 * MS).waits_with(jobs, 200 * MS, Outcome::Unfinished);
    assert_eq!(found(&trace), only(SerialSection, "sort", 1.33));
}

#[cfg(feature = "render")]
#[test]
fn the_text_reads_as_it_should() {
    use crate::text::{self, Detail};
    let report = imbalanced().report();
    let [summary, full] = [Detail::Summary, Detail::Full].map(|detail| {
        let mut text = Vec::new();
        text::write(&report, detail, false, &mut text).unwrap();
        String::from_utf8(text).unwrap()
    });
    insta::assert_snapshot!("summary", summary);
    insta::assert_snapshot!("full", full);
}

#[test]
fn rounds_that_were_not_traced_count_towards_the_gain() {
    let mut trace = Trace::new(2);
    let barrier = trace.object(Barrier, "step");
    for round in 0..=1_000 {
        trace.on(0).runs("relax", 300_000);
        trace.on(1).runs("relax", 100_000);
        if round % 100 == 0 {
            meet(&mut trace, barrier, 2);
        } else {
            trace.on(1).waits_untraced(barrier, 200_000);
        }
    }
    assert_eq!(found(&trace), only(LoadImbalance, "relax", 1.5));
}

#[test]
fn a_thread_that_only_sleeps_hides_no_gain() {
    let mut with_daemon = Trace::new(1);
    let daemon = with_daemon.on(0).spawns();
    let workers = with_daemon.object(Join, "workers");
    with_daemon.on(0).within("load", |load| {
        (0..25).for_each(|_| _ = load.pass(4 * MS, 0, 0).sampled(NodeId(1), 0, [0; 16], false))
    });
    for worker in [(); 2].map(|()| with_daemon.on(0).spawns()) {
        with_daemon.on(worker).runs("common", 100 * MS).signals(workers, true).ends();
    }
    with_daemon.on(0).waits(workers, 200 * MS);
    with_daemon.on(daemon).sleeps("listen", 200 * MS);
    assert_eq!(found(&with_daemon.on_cores(2)), found(&fork_and_join(100, 0)));

    let mut trace = imbalanced_among(4);
    trace.on(3).sleeps("listen", 901 * MS);
    assert_eq!(found(&trace), only(LoadImbalance, "relax", 1.5));
}

#[test]
fn a_main_thread_that_hands_work_to_its_pool_only_coordinates() {
    let mut trace = Trace::new(1);
    let (jobs, done) = (trace.object(Condvar, "jobs"), trace.object(Condvar, "done"));
    let workers = [(); 2].map(|()| trace.on(0).spawns());
    for _ in 0..20 {
        let handed = trace.on(0).pass(1_000, 0, 0).signals(jobs, true).now();
        workers
            .iter()
            .for_each(|&worker| _ = trace.on(worker).waits(jobs, handed).runs("map", 10 * MS));
        let at = trace.on(workers[0]).signals(done, false).now();
        trace.on(0).waits(done, at);
    }
    let report = trace.on_cores(8).report();
    assert_eq!((report.findings.len(), report.idle_ns), (0, 200 * MS));
}

#[test]
fn ticks_that_all_fall_in_the_waits_hide_no_imbalance() {
    let mut trace = Trace::new(2);
    let barrier = trace.object(Barrier, "step");
    for _ in 0..50 {
        trace.on(1).runs("common", 3 * MS);
        trace.on(0).runs("common", 3 * MS).within("extra", |extra| {
            extra.pass(MS / 2, 0, 0).sampled(NodeId(2), 0, [0; 16], false).pass(MS / 2, 0, 0);
        });
        meet(&mut trace, barrier, 2);
    }
    assert_eq!(found(&trace), only(LoadImbalance, "extra", 1.14));
}
