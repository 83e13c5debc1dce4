//! The timeline stays small and keeps what was longest, and a trace gets everything once.

use pdbg_core::record::ObjectKind::{Barrier, Condvar, Mutex};

use crate::Analysis;
use pdbg_report::{Period, Report, State, Wait};
use pdbg_traces::scenes::fork_and_join;
use pdbg_traces::trace::{MS, Trace};

/// In each round `T1` waits for `T0`: for a millisecond, and in the 700th for fifty.
fn rounds() -> Trace {
    let mut trace = Trace::new(2);
    let step = trace.object(Barrier, "step");
    for round in 0..1_500 {
        let until = trace.on(0).runs("slow", if round == 700 { 51 * MS } else { 2 * MS }).now();
        trace.on(0).signals(step, true);
        trace.on(1).runs("quick", MS).waits(step, until);
    }
    trace
}

#[test]
fn the_longest_are_kept_and_the_periods_hold_all_the_time() {
    let report = rounds().report();
    let timeline = &report.timeline;
    assert_eq!((timeline.calls.len(), timeline.waits.len(), timeline.tracks.len()), (512, 256, 2));
    let worst = timeline.waits.iter().max_by_key(|wait| wait.end_ns - wait.start_ns).unwrap();
    assert_eq!((worst.start_ns, worst.end_ns, &*worst.cause), (1_401 * MS, 1_451 * MS, "t::slow"));
    assert_eq!(worst.culprit.map(|by| (by.thread, by.until_ns)), Some((0, 1_451 * MS)));

    let sum = |part: fn(&Period) -> u64| timeline.periods.iter().map(part).sum::<u64>();
    assert!((64..=128).contains(&timeline.periods.len()));
    assert_eq!(
        [sum(|it| it.end_ns - it.start_ns), sum(|it| it.running_ns), sum(|it| it.sync_ns)],
        [report.wall_ns, report.time.running_ns(), report.time.sync_ns]
    );
}

fn paths(wait: &Wait) -> Vec<(&str, [i64; 3])> {
    let millis = |nanos| nanos / MS.cast_signed();
    let steps = wait.paths.iter();
    steps
        .map(|it| (&*it.probe, [it.culprit_ns, it.waiter_ns, it.difference_ns].map(millis)))
        .collect()
}

#[test]
fn a_wait_has_both_paths_since_the_threads_last_met() {
    let waits = rounds().report().timeline.waits;
    let worst = waits.iter().max_by_key(|wait| wait.end_ns - wait.start_ns).unwrap();
    assert_eq!(worst.since_ns, 1_400 * MS);
    assert_eq!(paths(worst), [("t::slow", [51, 0, 51]), ("t::quick", [0, 1, -1])]);
    for wait in &waits {
        let difference: i64 = wait.paths.iter().map(|step| step.difference_ns).sum();
        assert_eq!(difference, (wait.end_ns - wait.start_ns).cast_signed());
    }
}

#[test]
fn an_object_s_longest_wait_is_kept_among_longer_ones() {
    let mut trace = rounds();
    let lock = trace.object(Mutex, "journal");
    let free = trace.on(0).holds(lock, |held| _ = held.runs("flush", MS / 2)).now();
    trace.on(1).waits(lock, free);
    let waits = trace.report().timeline.waits;
    let last = waits.last().unwrap();
    assert_eq!((waits.len(), &*last.object, last.since_ns), (257, "journal", last.start_ns));
    assert_eq!((&*last.paths[0].probe, last.paths[0].culprit_ns), ("t::flush", 500_000));
}

#[test]
fn a_thread_s_states_are_few_and_hold_all_its_time() {
    let report = rounds().report();
    for (track, thread) in report.timeline.tracks.iter().zip(&report.threads) {
        let sum = |part: fn(&State) -> u64| track.states.iter().map(part).sum::<u64>();
        assert!(track.states.len() < 256);
        assert_eq!(
            [sum(|it| it.end_ns - it.start_ns), sum(|it| it.running_ns), sum(|it| it.sync_ns)],
            [report.wall_ns, thread.time.running_ns(), thread.time.sync_ns]
        );
    }
    let probes: Vec<_> = report.timeline.tracks[0].states.iter().map(|it| &it.probe).collect();
    assert_eq!(probes, [&Some("t::slow".to_owned())]);
}

#[test]
fn the_critical_path_follows_the_thread_that_was_waited_for() {
    let Report { timeline, waits, .. } = fork_and_join(10, 30).report();
    assert!(waits[0].joining && timeline.waits[0].joining);
    let legs = timeline.critical.iter().map(|leg| (leg.thread, leg.start_ns / MS, leg.ns / MS));
    assert_eq!(legs.collect::<Vec<_>>(), [(0, 0, 10), (2, 10, 130)]);
    assert_eq!(timeline.tracks[0].states.last().unwrap().resting_ns, 130 * MS);
}

#[test]
fn a_critical_path_that_keeps_changing_threads_is_kept_as_shares() {
    let mut trace = Trace::new(2);
    let turn = trace.object(Barrier, "turn");
    for round in 0..5_000 {
        let (runner, waiter) = (round % 2, 1 - round % 2);
        let until = trace.on(runner).runs("work", [3 * MS, MS][runner]).signals(turn, true).now();
        trace.on(waiter).waits(turn, until);
    }
    let legs = trace.report().timeline.critical;
    let on = |thread| legs.iter().filter(|leg| leg.thread == thread).map(|leg| leg.ns).sum::<u64>();
    assert!(legs.len() < 2 * 256);
    assert_eq!([on(0), on(1)], [7_500 * MS, 2_500 * MS]);
}

#[test]
fn detail_is_handed_on_once() {
    let ((records, closing, run), mut analysis) = (rounds().records(), Analysis::default());
    analysis.keep_detail(true);
    let mut pieces = Vec::new();
    for records in records.chunks(1_000) {
        records.iter().for_each(|record| analysis.feed(record.clone()));
        pieces.push(analysis.take_detail());
    }
    analysis.end_threads(closing, &run);
    pieces.push(analysis.take_detail());
    let sizes =
        pieces.iter().map(|piece| [piece.calls.len(), piece.waits.len(), piece.tracks.len()]);
    let all = sizes.fold([0; 3], |sum, size| [0, 1, 2].map(|sort| sum[sort] + size[sort]));
    assert_eq!(all, [3_000, 1_500, 2]);
}

#[test]
fn a_wait_names_the_lock_that_its_culprit_waited_at_and_the_holder() {
    let mut trace = Trace::new(3);
    let (lock, step) = (trace.object(Mutex, "journal"), trace.object(Barrier, "step"));
    let free = trace.on(2).holds(lock, |held| _ = held.runs("flush", 40 * MS)).now();
    let until = trace.on(1).waits(lock, free).runs("merge", 10 * MS).signals(step, true).now();
    trace.on(0).waits(step, until);
    let waits = trace.report().timeline.waits;
    let [at_barrier, at_lock] =
        ["step", "journal"].map(|name| waits.iter().find(|wait| wait.object == name).unwrap());
    assert_eq!((&*at_barrier.cause, at_barrier.culprit.unwrap().thread), ("t::flush", 1));
    let chain = at_barrier.chain.iter().map(|link| (&*link.object, link.ns, link.thread));
    assert_eq!(chain.collect::<Vec<_>>(), [("journal", 40 * MS, Some(2))]);
    assert!(at_lock.chain.is_empty());
}

#[test]
fn a_wait_that_is_mostly_wake_up_latency_says_so() {
    let cause = |late| {
        let mut trace = Trace::new(2);
        let step = trace.object(Barrier, "step");
        let signalled = trace.on(0).runs("slow", 2 * MS).signals(step, true).now();
        trace.on(1).waits(step, signalled + late);
        trace.report().timeline.waits.remove(0).cause
    };
    assert_eq!([cause(MS), cause(3 * MS)], ["t::slow", "(wake-up)"]);
}

#[test]
fn the_critical_path_stays_on_a_sleeping_worker_whose_results_are_awaited_in_turn() {
    let mut trace = Trace::new(1);
    let result = trace.object(Condvar, "result");
    let worker = trace.on(0).spawns();
    for _ in 0..50 {
        let done = trace.on(worker).sleeps("look_up", 20 * MS).signals(result, false).now();
        trace.on(0).signals(result.instance(2), false).waits(result, done);
    }
    let Report { timeline, waits, .. } = trace.report();
    assert!(waits[0].joining);
    let on_worker = timeline.critical.iter().filter(|leg| leg.thread == worker as u64);
    assert_eq!(on_worker.map(|leg| leg.ns).sum::<u64>(), 1_000 * MS);
}

#[test]
fn the_longest_hold_is_of_all_that_kept_others_waiting_and_not_of_the_sample() {
    let mut trace = Trace::new(2);
    let lock = trace.object(Mutex, "journal");
    trace.on(0).times_hold(lock, MS);
    let free = trace.on(0).holds(lock, |held| _ = held.runs("flush", 12 * MS)).now();
    trace.on(1).waits(lock, free);
    assert_eq!(trace.report().objects[0].holds.unwrap().max_ns, 12 * MS);
}
