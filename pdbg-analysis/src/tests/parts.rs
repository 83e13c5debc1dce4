//! A part of the run has the threads that it starts and the jobs that it hands out, and no others.

use pdbg_core::Nanos;
use pdbg_core::record::{
    ClosureKind, Event, ExecutionMode, NodeId, ObjectKind, Record, ThreadId, ThreadRecord,
};

use crate::Analysis;
use pdbg_report::Report;
use pdbg_traces::trace::{Actor, MS, Trace};

/// When the first thread begins its part.
const BEGIN: u64 = 100 * MS;

fn part_of(trace: &Trace, is_lost: impl Fn(&ThreadRecord) -> bool) -> Report {
    let (mut records, closing, run) = trace.records();
    records.retain(|record| !matches!(record, Record::Thread(_, _, fact) if is_lost(fact)));
    let is_inside = |record: &Record| matches!(record, Record::Thread(_, at, _) if at.0 >= BEGIN);
    let (inside, before): (Vec<_>, Vec<_>) = records.into_iter().partition(is_inside);
    let mut whole = Analysis::default();
    before.into_iter().for_each(|record| whole.feed(record));
    let mut part = whole.for_scope(ThreadId(0), NodeId::ROOT, Nanos(BEGIN));
    part.feed(Record::Thread(ThreadId(0), Nanos(BEGIN), ThreadRecord::Start(None)));
    inside.into_iter().for_each(|record| part.feed(record));
    part.finish(closing, &run, &|_| Vec::new())
}

/// The part's calls of `item`, and its threads.
fn counts(report: &Report) -> (u64, u64) {
    let item = report.probes.iter().find(|probe| probe.name == "t::item");
    (item.map_or(0, |item| item.calls), report.threads.iter().map(|row| row.count).sum())
}

fn counted(trace: &Trace) -> (u64, u64) {
    counts(&part_of(trace, |_| false))
}

fn at(trace: &mut Trace, thread: usize, time: u64) -> Actor<'_> {
    let mut actor = trace.on(thread);
    let gap = time - actor.now();
    actor.pass(0, gap, 0).read(true, false);
    actor
}

/// Does `body` in the statement that all these threads share, or in a closure that is written there.
fn in_fill<R>(
    actor: &mut Actor<'_>,
    closure: Option<ClosureKind>,
    body: impl FnOnce(&mut Actor<'_>) -> R,
) -> R {
    let (node, since) = (actor.statement("fill", ExecutionMode::PLAIN, closure), actor.now());
    let result = body(actor.enters(node));
    actor.leaves(since);
    result
}

fn runs_job(actor: &mut Actor<'_>, items: u64) {
    in_fill(actor, Some(ClosureKind::Job), |job| {
        (0..items).for_each(|_| _ = job.runs("item", 10 * MS));
    });
}

/// At that `time`, a thread starts a child in the statement, which starts a grandchild. Each of
/// those two calls `item` so many times, after the part has begun.
fn starts_family(trace: &mut Trace, thread: usize, time: u64, items: u64) {
    let child = in_fill(&mut at(trace, thread, time), None, |fill| fill.spawns());
    let grandchild = at(trace, child, time + MS).spawns();
    for thread in [child, grandchild] {
        runs_job(&mut at(trace, thread, BEGIN + 20 * MS), items);
    }
}

#[test]
fn threads_that_others_start_in_the_same_statement_stay_out() {
    for (starter, time) in [(1, BEGIN + 5 * MS), (1, BEGIN - 5 * MS), (0, BEGIN - 5 * MS)] {
        let mut trace = Trace::new(2);
        starts_family(&mut trace, starter, time, 10);
        starts_family(&mut trace, 0, BEGIN + MS, 1);
        assert_eq!(counted(&trace), (2, 3), "by T{starter} at {time}");
    }
}

#[test]
fn a_child_whose_spawn_was_lost_is_known_by_its_own_start() {
    let mut trace = Trace::new(2);
    starts_family(&mut trace, 1, BEGIN + MS, 10);
    starts_family(&mut trace, 0, BEGIN + MS, 1);
    let report = part_of(&trace, |fact| matches!(fact, ThreadRecord::Event(Event::Spawn(_))));
    assert_eq!(counts(&report), (2, 3));
}

#[test]
fn a_closure_that_another_thread_made_earlier_is_that_threads() {
    let mut trace = Trace::new(2);
    in_fill(&mut trace.on(1), None, |_| ());
    let child = at(&mut trace, 1, BEGIN + MS).spawns();
    in_fill(&mut at(&mut trace, 0, BEGIN + MS), None, |fill| _ = fill.runs("item", MS));
    [1, child].into_iter().for_each(|it| runs_job(&mut at(&mut trace, it, BEGIN + 5 * MS), 10));
    assert_eq!(counted(&trace), (1, 1));
}

/// A thread wakes a `worker` from the statement, and that runs its job.
fn submits(trace: &mut Trace, thread: usize, worker: usize, time: u64, items: u64) {
    let queue = trace.object(ObjectKind::ChannelEmpty, "jobs").instance(100 + worker as u32);
    in_fill(&mut at(trace, thread, time), None, |fill| _ = fill.signals(queue, false));
    runs_job(trace.on(worker).waits(queue, time), items);
}

#[test]
fn callers_that_each_had_a_pool_count_the_jobs_of_their_own() {
    for theirs in [BEGIN - 5 * MS, BEGIN + 5 * MS] {
        let mut trace = Trace::new(2);
        let workers = [0, 1].map(|thread| trace.on(thread).spawns());
        submits(&mut trace, 1, workers[1], theirs, 10);
        runs_job(&mut trace.on(workers[1]), 10);
        submits(&mut trace, 0, workers[0], BEGIN + MS, 3);
        assert_eq!(counted(&trace), (3, 2));
    }
}

#[test]
fn a_pool_that_an_earlier_call_made_counts_once_the_part_wakes_it() {
    for starter in [0, 1] {
        let mut trace = Trace::new(2);
        let worker = in_fill(&mut trace.on(starter), None, |fill| fill.spawns());
        submits(&mut trace, starter, worker, MS, 5);
        submits(&mut trace, 0, worker, BEGIN + MS, 3);
        assert_eq!(counted(&trace), (3, 2));
    }
}

#[test]
fn a_thread_that_a_job_starts_goes_with_the_job() {
    let mut trace = Trace::new(2);
    let worker = trace.on(1).spawns();
    submits(&mut trace, 0, worker, BEGIN + MS, 1);
    let ours = in_fill(&mut trace.on(worker), Some(ClosureKind::Job), |job| job.spawns());
    let theirs = trace.on(worker).spawns();
    trace.on(ours).runs("item", MS);
    trace.on(theirs).runs("item", MS).runs("item", MS);
    assert_eq!(counted(&trace), (2, 3));
}

#[test]
fn one_pool_that_runs_the_same_closure_for_two_callers_gets_a_note() {
    let mut trace = Trace::new(3);
    let worker = trace.on(2).spawns();
    submits(&mut trace, 0, worker, BEGIN + MS, 3);
    submits(&mut trace, 1, worker, BEGIN + 50 * MS, 3);
    let notes = part_of(&trace, |_| false).notes;
    assert!(notes.iter().any(|note| note.message.contains("60.0 ms of its work may be partly")));
}

#[test]
fn the_callers_own_rayon_pool_counts_with_no_wake_unless_it_had_a_job() {
    let with_earlier_job = |calls| {
        let mut trace = Trace::new(1);
        let start = trace.stack(&["pthread_create", "rayon_core::registry::Registry::new"]);
        let [worker, _idle] = [(); 2].map(|()| trace.on(0).shows(start).spawns());
        (0..calls).for_each(|_| _ = trace.on(worker).runs("item", MS));
        at(&mut trace, 0, BEGIN + 10 * MS);
        at(&mut trace, worker, BEGIN + MS).runs("item", MS).runs("item", MS);
        counted(&trace)
    };
    assert_eq!([0, 1].map(with_earlier_job), [(2, 2), (0, 1)]);
}

#[test]
fn new_tasks_on_an_older_runtime_count_if_the_part_waits_for_that() {
    for waits in [true, false] {
        let mut trace = Trace::new(1);
        let launch = "tokio::runtime::scheduler::multi_thread::worker::Launch::launch";
        let (start, park) = (trace.stack(&["pthread_create", launch]), trace.stack(&["park"]));
        let worker = trace.on(0).shows(start).spawns();
        at(&mut trace, worker, MS).polls(0, "upkeep", true, |_| ());
        at(&mut trace, 0, BEGIN + MS);
        let mut polling = at(&mut trace, worker, BEGIN + 2 * MS);
        for (task, name) in [(1, "job"), (2, "upkeep"), (3, "job")] {
            let began = polling.now();
            polling.finishes(task, name, began, |poll| _ = poll.runs("item", 10 * MS));
        }
        let end = polling.signals(park, false).now();
        _ = if waits {
            trace.on(0).waits(park, end).now()
        } else {
            trace.on(0).runs("own", 31 * MS).now()
        };
        assert_eq!(counted(&trace), if waits { (2, 2) } else { (0, 1) });
    }
}
