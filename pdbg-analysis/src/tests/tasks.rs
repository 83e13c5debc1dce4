//! Tasks: whom each waited for, and what a request's time went to.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use pdbg_report::FindingKind::StalledRuntime;
use pdbg_report::{Delay, Report};
use pdbg_traces::trace::{MS, Trace, millis};

const LOCK: &str = "t::handle:7 tokio::sync::mutex::Mutex::lock:1";
const UNLOCK: &str = "t::handle:9 tokio::sync::batch_semaphore::Semaphore::release:1";
const SLEEP: &str = "t::refresh:3 tokio::time::sleep::Sleep::poll:1";
const TIMER: &str = "tokio::runtime::time::Handle::process:1";

/// The causes of the waits at an `object`, in milliseconds.
fn causes<'a>(report: &'a Report, object: &str) -> Vec<(&'a str, f64)> {
    let row = report.task_waits.iter().find(|row| row.object == object).unwrap();
    row.causes.iter().map(|term| (term.probe.as_str(), millis(term.ns))).collect()
}

#[test]
fn a_queue_at_a_lock_is_charged_to_what_each_holder_did() {
    let mut trace = Trace::new(1);
    let mut worker = trace.on(0);
    worker.polls(0, "refresh", true, |poll| _ = poll.awaits(SLEEP));
    for task in [1, 2] {
        worker.polls(task, "handle", true, |poll| _ = poll.awaits(LOCK));
    }
    worker.rests_until(30 * MS).wakes_task(0, TIMER);
    worker.finishes(0, "refresh", 0, |poll| _ = poll.wakes_task(1, UNLOCK));
    worker.finishes(1, "handle", 0, |poll| _ = poll.runs("update", 5 * MS).wakes_task(2, UNLOCK));
    worker.finishes(2, "handle", 0, |_| ());
    let report = trace.report();
    assert_eq!(causes(&report, "mutex"), [("t::refresh", 60.0), ("t::update", 5.0)]);
    let row = &report.task_waits[0];
    assert_eq!((row.waiter.as_str(), row.line, row.waits), ("t::handle", 7, 2));
}

#[test]
fn a_wait_at_a_pool_that_newcomers_may_take_first_is_charged_to_each_holder() {
    let (get, put) = (
        "t::handle:7 bb8::Pool::get:1 tokio::sync::notify::Notified::poll:1",
        "tokio::runtime::task::raw::poll:1 t::handle:9 bb8::Pool::put:1",
    );
    let mut trace = Trace::new(1);
    let mut worker = trace.on(0);
    for task in 1..=3 {
        worker.polls(task, "handle", true, |poll| _ = poll.awaits(get));
    }
    for (task, holder) in [(1, "import"), (2, "export"), (3, "export")] {
        let began = worker.now();
        worker.finishes(10 + task, "batch", began, |poll| {
            poll.runs(holder, 10 * MS).wakes_task(task, put);
        });
        worker.finishes(task, "handle", 0, |_| ());
    }
    assert_eq!(causes(&trace.report(), "pool"), [("t::import", 30.0), ("t::export", 30.0)]);
}

#[test]
fn ready_time_is_charged_to_what_the_worker_ran() {
    let mut trace = Trace::new(1);
    let mut worker = trace.on(0);
    worker.polls(0, "refresh", true, |poll| _ = poll.awaits(SLEEP));
    worker.rests_until(10 * MS).wakes_task(0, TIMER);
    worker.finishes(1, "batch", 10 * MS, |poll| _ = poll.runs("hash", 40 * MS));
    worker.finishes(0, "refresh", 0, |_| ());
    let report = trace.report();
    assert_eq!(causes(&report, "worker"), [("t::hash", 40.0)]);
    // The timer is no wait.
    assert_eq!(report.task_waits.len(), 1);
}

#[test]
fn a_timer_that_no_worker_was_free_to_fire_is_ready_time_too() {
    let mut trace = Trace::new(1);
    let mut worker = trace.on(0);
    for (round, hashing) in [0, 0, 42 * MS].into_iter().enumerate() {
        let (task, began) = (round as u32, worker.now());
        worker.polls(task, "refresh", true, |poll| _ = poll.awaits(SLEEP));
        worker.finishes(9, "batch", began, |poll| _ = poll.runs("hash", hashing));
        worker.rests_until(began + hashing.max(2 * MS)).wakes_task(task, TIMER);
        worker.finishes(task, "refresh", began, |_| ());
    }
    assert_eq!(causes(&trace.report(), "worker"), [("t::hash", 40.0)]);
}

/// Requests in turn, each of which computes and then awaits a timer for these times.
fn requests(times: impl Iterator<Item = (u64, u64)>) -> Report {
    let mut trace = Trace::new(1);
    let mut worker = trace.on(0);
    for (parsing, awaiting) in times {
        let began = worker.now();
        worker.polls(0, "handle", true, |poll| _ = poll.runs("parse", parsing).awaits(SLEEP));
        worker.rests_until(began + parsing + awaiting).wakes_task(0, TIMER);
        worker.finishes(0, "handle", began, |_| ());
    }
    trace.report()
}

#[test]
fn the_tail_is_what_the_slowest_have_more_of() {
    let parsing = |number: u64| if number.is_multiple_of(50) { 62 * MS } else { 2 * MS };
    let report = requests((0..200).map(|number| (parsing(number), 10 * MS)));
    let [term] = &report.requests[0].tail[..] else { panic!("{:#?}", report.requests) };
    assert_eq!(
        (term.probe.as_str(), millis(term.ns as i64), term.how),
        ("t::parse", 60.0, Delay::Running)
    );
}

proptest! {
    #![proptest_config(Config { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_slowest_requests_are_kept_with_steps_that_add_up(
        times in prop::collection::vec((1..3 * MS, 1..20 * MS), 30..120),
    ) {
        let report = requests(times.iter().copied());
        let mut lengths: Vec<u64> = times.iter().map(|(parsing, awaiting)| parsing + awaiting).collect();
        lengths.sort_by(|a, b| b.cmp(a));
        prop_assert_eq!(report.requests[0].slowest.len(), 5);
        for (slow, length) in report.requests[0].slowest.iter().zip(lengths) {
            prop_assert_eq!((slow.ns, slow.steps.iter().map(|step| step.ns).sum()), (length, length));
        }
    }
}

#[test]
fn tasks_that_begin_in_bursts_after_long_polls_were_held_back() {
    for is_held in [true, false] {
        let mut trace = Trace::new(1).on_cores(2);
        let mut worker = trace.on(0);
        for due in 0..1_000 {
            if due % 200 == 100 {
                let began = worker.rests_until(due * MS).now();
                worker.finishes(0, "upkeep", began, |poll| _ = poll.runs("hash", 40 * MS));
            }
            let now = worker.now();
            if is_held || now <= due * MS {
                let began = worker.rests_until(now.max(due * MS)).now();
                worker.finishes(1, "handle", began, |poll| _ = poll.runs("parse", MS / 100));
            }
        }
        let report = trace.report();
        let found: Vec<_> = report.findings.iter().map(|it| (it.kind, it.probe.as_str())).collect();
        assert_eq!(found, Vec::from_iter(is_held.then_some((StalledRuntime, "t::hash"))));
    }
}

#[test]
fn samples_that_each_stand_for_many_brief_polls_are_no_long_poll() {
    for (rest, is_stalled) in [(0, true), (20 * MS, false)] {
        let mut trace = Trace::new(1).on_cores(2);
        let launch = "tokio::runtime::scheduler::multi_thread::worker::Launch::launch";
        let start = trace.stack(&["pthread_create", launch]);
        let worker = trace.on(0).shows(start).spawns();
        let mut worker = trace.on(worker);
        for _ in 0..5 {
            worker.blocks("libc::epoll_wait:0", "epoll_wait", 300);
            for _ in 0..10 {
                worker.pass(0, rest, 0).computes(
                    "tokio::runtime::scheduler::multi_thread::worker::run:1 t::hash:3",
                    1,
                );
            }
        }
        assert_eq!(trace.report().findings.iter().any(|it| it.kind == StalledRuntime), is_stalled);
    }
}

#[test]
fn permits_that_a_rate_limiter_makes_are_no_pool() {
    for (release, object) in [("add_permits", "notification"), ("drop", "semaphore")] {
        let mut trace = Trace::new(1);
        let mut worker = trace.on(0);
        worker.polls(0, "refill", true, |poll| _ = poll.awaits(SLEEP));
        let acquire = "t::handle:7 tokio::sync::semaphore::Semaphore::acquire:1";
        worker.polls(1, "handle", true, |poll| _ = poll.awaits(acquire));
        worker.rests_until(30 * MS).wakes_task(0, TIMER);
        let stack = format!("t::refill:4 tokio::sync::semaphore::{release}:1");
        worker.finishes(0, "refill", 0, |poll| _ = poll.wakes_task(1, &stack));
        worker.finishes(1, "handle", 0, |_| ());
        assert_eq!(causes(&trace.report(), object), [("t::refill", 30.0)]);
    }
}
