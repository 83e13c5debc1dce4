//! Pools and threads: whose work they do, what starves them, and what blocks them.

use pdbg_core::Nanos;
use pdbg_core::record::{
    ClosureKind, ExecutionMode, NodeId, ObjectKind, Parallelism, ThreadId, WaitOutcome,
};

use crate::Analysis;
use pdbg_report::FindingKind::{InappropriateSync, LoadImbalance, LockContention, SerialSection};
use pdbg_report::Report;
use pdbg_traces::scenes::{found, only};
use pdbg_traces::trace::{Actor, MS, Object, Trace};

const FORK: ExecutionMode =
    ExecutionMode { is_async: false, is_request: false, parallelism: Parallelism::Unmarked };
const TASK: ExecutionMode =
    ExecutionMode { is_async: true, is_request: false, parallelism: Parallelism::No };

/// Callers, and after them the two workers that the first has started.
struct Rayon {
    trace: Trace,
    workers: [usize; 2],
    latch: Object,
    beds: [Object; 2],
}

impl Rayon {
    fn new(callers: usize) -> Self {
        let mut trace = Trace::new(callers).on_cores(2);
        let start = trace.stack(&["pthread_create", "rayon_core::registry::Registry::new"]);
        let workers = [(); 2].map(|()| trace.on(0).shows(start).spawns());
        let latch = trace.stack(&["rayon_core::latch::LockLatch::wait_and_reset"]);
        let bed = trace.stack(&["rayon_core::sleep::Sleep::sleep"]);
        Self { trace, workers, latch, beds: [1, 2].map(|number| bed.instance(100 + number)) }
    }

    /// The first caller wakes the workers from `name`. They do `job`, and it waits for the last.
    fn launch(
        &mut self,
        name: &str,
        execution: ExecutionMode,
        job: impl Fn(usize, &mut Actor<'_>),
    ) {
        let Self { trace, workers, latch, beds } = self;
        let node = trace.on(0).statement(name, execution, None);
        let now = trace.on(0).enters(node).now();
        for (number, &worker) in workers.iter().enumerate() {
            if trace.on(worker).now() < now {
                trace.on(0).signals(beds[number], false);
                trace.on(worker).begins_wait(beds[number]).waits(beds[number], now);
            }
            job(number, &mut trace.on(worker));
        }
        let last = *workers.iter().max_by_key(|&&worker| trace.on(worker).now()).unwrap();
        let end = trace.on(last).signals(*latch, true).now();
        trace.on(0).begins_wait(*latch).waits(*latch, end).leaves(now);
    }

    fn end(mut self) -> Trace {
        let end = self.trace.on(0).now();
        for (worker, bed) in self.workers.into_iter().zip(self.beds) {
            self.trace.on(worker).waits_with(bed, end, WaitOutcome::Unfinished);
        }
        self.trace
    }
}

/// Runs outside every probe.
fn computes(worker: &mut Actor<'_>, millis: u64) {
    worker.pass(millis * MS, 0, 0).read(false, false);
}

/// Each node's name, indented by its depth, with its calls and its running time in milliseconds.
fn tree(report: &Report) -> Vec<(String, u64, u64)> {
    let calls = report.call_tree[1..].iter().map(|call| {
        let name = call.probe.rsplit(['/', ':']).next().unwrap();
        (" ".repeat(call.depth as usize - 1) + name, call.calls, call.total.running_ns() / MS)
    });
    calls.collect()
}

fn rows<const N: usize>(rows: [(&str, u64, u64); N]) -> Vec<(String, u64, u64)> {
    rows.map(|(name, calls, millis)| (name.to_owned(), calls, millis)).into()
}

#[test]
fn a_pools_work_goes_below_the_probe_that_waits_for_it() {
    let mut rayon = Rayon::new(1);
    for _ in 0..3 {
        rayon.launch("sort", ExecutionMode::PLAIN, |_, worker| computes(worker, 30));
        rayon.trace.on(0).pass(MS, 0, 0);
        rayon.launch("map", FORK, |_, worker| _ = worker.runs("item", 10 * MS));
        rayon.trace.on(0).pass(MS, 0, 0);
    }
    let trace = rayon.end();
    let report = trace.report();
    assert_eq!(tree(&report), rows([("sort", 3, 180), ("map", 3, 60), (" item", 6, 60)]));
    let sort = report.probes.iter().find(|probe| probe.name == "t::f/sort").unwrap();
    let workers = sort.workers.iter().map(|one| (&*one.thread, one.time.running_ns() / MS));
    assert_eq!(workers.collect::<Vec<_>>(), [("T0", 0), ("T1", 90), ("T2", 90)]);
    assert_eq!(found(&trace), []);
}

#[test]
fn a_constructs_tail_is_an_imbalance_and_the_work_after_it_is_serial() {
    let mut rayon = Rayon::new(1);
    for _ in 0..10 {
        rayon.launch("sweep", FORK, |number, worker| computes(worker, [10, 70][number]));
        rayon.trace.on(0).runs("merge", 30 * MS);
    }
    rayon.launch("sweep", FORK, |_, worker| computes(worker, 0));
    let expected = [only(LoadImbalance, "f/sweep", 1.43), only(SerialSection, "merge", 1.18)];
    assert_eq!(found(&rayon.end()), expected.concat());
}

#[test]
fn a_worker_that_never_wakes_again_was_starved_all_the_same() {
    let mut rayon = Rayon::new(1);
    rayon
        .launch("once", ExecutionMode::PLAIN, |number, worker| computes(worker, [20, 100][number]));
    let report = rayon.end().report();
    let [finding] = &report.findings[..] else { panic!("{:#?}", report.findings) };
    assert_eq!(
        (finding.kind, &*finding.subject, finding.lost_ns),
        (LoadImbalance, "t::f/once", 40 * MS)
    );
    let starved = report.waits.iter().find(|class| class.wait_ns == 80 * MS).unwrap();
    assert_eq!((starved.idle, &*starved.causes[0].probe), (false, "t::f/once"));
}

/// A second caller waits for the pool all through the first one's launch. One worker runs a closure
/// of each, and the other runs code that does not say whose it is.
fn shared() -> Trace {
    let mut rayon = Rayon::new(2);
    let (theirs, latch) =
        (rayon.trace.on(1).statement("theirs", ExecutionMode::PLAIN, None), rayon.latch);
    rayon
        .trace
        .on(1)
        .enters(theirs)
        .begins_wait(latch)
        .waits(latch.instance(200), 60 * MS)
        .leaves(0);
    rayon.launch("mine", ExecutionMode::PLAIN, |number, worker| match number {
        0 => computes(worker, 50),
        _ => {
            let mine = worker.statement("mine", ExecutionMode::PLAIN, Some(ClosureKind::Job));
            worker.enters(mine).within("waiter", |waiter| {
                let stolen =
                    waiter.statement("theirs", ExecutionMode::PLAIN, Some(ClosureKind::Job));
                waiter.enters(stolen).runs("item", 30 * MS).leaves(0).pass(20 * MS, 0, 0);
            });
            worker.leaves(0).read(false, false);
        }
    });
    rayon.end()
}

#[test]
fn a_stolen_job_goes_to_its_own_statement_and_nothing_is_shared_by_guesswork() {
    let report = shared().report();
    let expected = [("theirs", 1, 30), (" item", 1, 30), ("mine", 1, 20), (" waiter", 1, 20)];
    assert_eq!(tree(&report), rows(expected));
    assert_eq!(report.call_tree[0].own.running_ns(), 50 * MS);
}

#[test]
fn a_part_of_the_run_has_its_own_jobs_and_says_what_it_left_out() {
    let (records, closing, run) = shared().records();
    let mut part = Analysis::default().for_scope(ThreadId(0), NodeId::ROOT, Nanos::ZERO);
    records.into_iter().for_each(|record| part.feed(record));
    let report = part.finish(closing, &run, &|_| Vec::new());
    assert_eq!(tree(&report), rows([("mine", 1, 20), (" waiter", 1, 20)]));
    assert!(
        report.notes.iter().any(|note| note.message.contains("50.0 ms of its work is left out"))
    );
}

#[test]
fn a_thread_works_for_the_statement_that_started_it_and_not_for_a_function() {
    let mut trace = Trace::new(1);
    let node = trace.on(0).statement("spawn", ExecutionMode::PLAIN, None);
    let first = trace.on(0).enters(node).spawns();
    trace.on(0).leaves(0).within("start", |start| _ = start.spawns());
    trace.on(first).runs("item", 10 * MS).pass(5 * MS, 0, 0).ends();
    trace.on(first + 1).runs("item", 7 * MS).ends();
    let expected = [("spawn", 1, 15), (" item", 1, 10), ("item", 1, 7), ("start", 1, 0)];
    assert_eq!(tree(&trace.report()), rows(expected));
}

/// Two of tokio's workers, which each poll five tasks that do `poll`.
fn tokio(poll: impl Fn(&mut Actor<'_>)) -> Trace {
    let mut trace = Trace::new(1).on_cores(2);
    let launch = "tokio::runtime::scheduler::multi_thread::worker::Launch::launch";
    let start = trace.stack(&["pthread_create", launch]);
    for worker in [(); 2].map(|()| trace.on(0).shows(start).spawns()) {
        for _ in 0..5 {
            let mut worker = trace.on(worker);
            let (task, since) = (worker.statement("task", TASK, None), worker.now());
            poll(worker.enters(task));
            worker.leaves(since);
        }
    }
    trace
}

#[test]
fn tasks_that_sleep_in_their_polls_would_sleep_side_by_side() {
    let trace = tokio(|task| _ = task.sleeps("fetch", 20 * MS));
    assert_eq!(found(&trace), only(InappropriateSync, "fetch", 5.0));
}

#[test]
fn a_closure_of_block_in_place_may_block() {
    let trace = tokio(|task| {
        let (closure, since) =
            (task.statement("task", TASK, Some(ClosureKind::Blocking)), task.now());
        task.enters(closure).sleeps("fetch", 20 * MS).leaves(since);
    });
    assert_eq!(found(&trace), []);
}

#[test]
fn a_lock_that_tasks_compute_under_is_contention_and_one_that_is_slept_on_blocks() {
    for (running, blocked, kind) in [(50 * MS, 0, LockContention), (0, 50 * MS, InappropriateSync)]
    {
        let mut trace = tokio(|_| {});
        let lock = trace.object(ObjectKind::Mutex, "cache");
        trace.on(1).holds(lock, |holder| _ = holder.spends("fill", running, blocked, 0));
        trace.on(2).within("read", |reader| _ = reader.waits(lock, 50 * MS)).runs("rest", 50 * MS);
        let report = trace.report();
        let at_lock = report.findings.iter().filter(|finding| finding.subject == "cache");
        assert_eq!(at_lock.map(|finding| finding.kind).collect::<Vec<_>>(), [kind]);
    }
}

#[test]
fn async_code_that_sleeps_outside_tokio_blocks_no_worker() {
    let mut trace = Trace::new(1);
    let task = trace.on(0).statement("task", TASK, None);
    trace.on(0).enters(task).sleeps("fetch", 100 * MS).leaves(0);
    assert_eq!(found(&trace), []);
}
