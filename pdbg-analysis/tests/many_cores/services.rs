//! A service whose load grows with its cores, and in which one flaw ruins the 99th percentile. The
//! flawed run must have that cause first and in its tail, and predict the percentile of the fixed run.

use pdbg_report::FindingKind::{self, *};
use pdbg_report::Report;
use pdbg_traces::simulator::Step::{self, Acquire, Compute, Release, Sleep};
use pdbg_traces::simulator::{Computer, Permits, Service, US, simulate};
use pdbg_traces::trace::MS;

const LENGTH: u64 = 1_500 * MS;
const REQUESTS_PER_CORE: u64 = 300;
const DELAY: u64 = 60 * MS;
const LOCK: usize = 0;
const POOL: usize = 1;
const ROOM: usize = 2;

/// The steps of each task that runs now and then, in a service on so many cores.
type Background = fn(u64) -> Vec<Vec<Step>>;
/// The steps that a flaw adds to the request with some number.
type Detour = fn(u64) -> Vec<Step>;

fn report(cores: u64, background: Background, detour: Detour) -> Report {
    let permits = [
        (1, "tokio::sync::mutex::Mutex::lock:1"),
        (4 * cores, "tokio::sync::semaphore::Semaphore::acquire:1"),
        (
            4 * cores,
            "tokio::sync::mpsc::bounded::Sender::send:1 tokio::sync::batch_semaphore::Acquire::poll:1",
        ),
    ];
    let request = |number| {
        let mut steps = vec![Acquire("authorize", LOCK, 1), Release(LOCK, 1)];
        steps.extend([Acquire("query", POOL, 1), Sleep("query", 6 * MS), Release(POOL, 1)]);
        steps.extend(detour(number));
        steps.extend([Acquire("audit", ROOM, 1), Release(ROOM, 1), Compute("render", 200 * US)]);
        (number * LENGTH / (cores * REQUESTS_PER_CORE), "handle", steps)
    };
    let mut tasks: Vec<_> = (0..cores * REQUESTS_PER_CORE).map(request).collect();
    for round in 1..5 {
        tasks.extend(
            background(cores).into_iter().map(|steps| (round * LENGTH / 5, "upkeep", steps)),
        );
    }
    let permits = permits.map(|(count, acquire)| Permits { count, acquire }).into();
    let (cores, private_cache_bytes) = (cores as usize, 1 << 20);
    let computer = Computer {
        cores,
        tick_hz: 250,
        private_cache_bytes,
        small_core_slowness: 1.0,
        seed: 1,
        is_in_debt: false,
    };
    simulate(computer, async |main| Service { workers: cores, permits, tasks }.run(main).await)
        .report()
}

fn check(kind: FindingKind, probe: &str, background: Background, detour: Detour) {
    for cores in [2, 16, 64] {
        let (flawed, fixed) = (report(cores, background, detour), report(cores, nothing, nothing));
        assert_eq!(fixed.findings, [], "on {cores} cores");
        let first = flawed
            .findings
            .first()
            .unwrap_or_else(|| panic!("{cores}: {:#?}", flawed.requests[0].tail));
        assert_eq!((first.kind, &first.probe[3..]), (kind, probe), "on {cores} cores");
        let tail = &flawed.requests[0].tail;
        let share = tail[0].ns as f64 / tail.iter().map(|term| term.ns as f64).sum::<f64>();
        assert!(tail[0].probe == first.probe && share >= 0.7, "on {cores} cores: {tail:#?}");
        let (predicted, real) =
            (first.p99_ns.unwrap()[1], fixed.requests[0].percentiles.unwrap().p99_ns);
        println!(
            "{probe:16} {cores:2} cores: {share:.2} of the tail, p99 {real} real, {predicted} predicted"
        );
        assert!(
            (real / 2..=2 * real).contains(&predicted),
            "on {cores} cores: {predicted} for {real}"
        );
    }
}

fn nothing<T>(_: u64) -> Vec<T> {
    Vec::new()
}

/// Takes so many permits, and keeps them through a sleep in `probe`.
fn hoard(index: usize, count: u64, probe: &'static str) -> Vec<Vec<Step>> {
    vec![vec![Acquire("reserve", index, count), Sleep(probe, DELAY), Release(index, count)]]
}

#[test]
fn a_lock_held_across_an_await() {
    check(LockContention, "refresh", |_| hoard(LOCK, 1, "refresh"), nothing);
}

#[test]
fn a_job_that_takes_the_whole_pool() {
    check(PoolExhaustion, "export", |cores| hoard(POOL, 4 * cores, "export"), nothing);
}

#[test]
fn a_receiver_that_pauses() {
    check(SlowStage, "flush", |cores| hoard(ROOM, 4 * cores, "flush"), nothing);
}

#[test]
fn a_slow_path_in_one_request_of_fifty() {
    check(TailLatency, "look_up", nothing, |number| {
        if number % 50 == 0 { vec![Sleep("look_up", DELAY)] } else { Vec::new() }
    });
}

#[test]
fn a_long_poll_on_every_worker() {
    let rebuild = |cores| vec![vec![Compute("rebuild", DELAY)]; cores as usize];
    check(StalledRuntime, "rebuild", rebuild, nothing);
}
