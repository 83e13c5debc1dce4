//! What the programs share: a runtime, an open-loop client, and stand-ins for work.

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};

/// The workers of each runtime. A fixed count keeps a cause as severe on a larger machine.
pub const WORKERS: usize = 2;

/// How long [`open_loop`] sends requests.
const LOAD_DURATION: Duration = Duration::from_millis(1500);
const STEPS_PER_MICROSECOND: u64 = 600;

/// The settings of [`runtime`], for a program that changes one.
pub fn builder() -> Builder {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(WORKERS).enable_all();
    builder
}

/// A runtime of [`WORKERS`] threads.
pub fn runtime() -> Runtime {
    builder().build().unwrap()
}

/// `count` milliseconds.
pub const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// A fixed amount of arithmetic, which takes about `micros` microseconds.
pub fn compute(micros: u64) -> u64 {
    compute_nanos(micros * 1000)
}

/// [`compute`], for less than a microsecond.
pub fn compute_nanos(nanos: u64) -> u64 {
    let step = |state: u64, _| (state ^ (state >> 29)).wrapping_mul(0x9E37_79B9_7F4B);
    black_box((0..nanos * STEPS_PER_MICROSECOND / 1000).fold(black_box(1), step))
}

/// Spawns `request(index)` at an even rate, whether or not earlier requests have ended, and returns
/// their latencies. Each counts from its spawn, so it includes the wait for its first poll.
pub fn open_loop<F>(runtime: &Runtime, per_second: u32, request: impl Fn(u32) -> F) -> Vec<Duration>
where
    F: Future<Output = ()> + Send + 'static,
{
    let (began, gap) = (Instant::now(), Duration::from_secs(1) / per_second);
    let mut tasks = Vec::new();
    for index in (0..).take_while(|&index| gap * index < LOAD_DURATION) {
        thread::sleep((gap * index).saturating_sub(began.elapsed()));
        tasks.push(runtime.spawn(timed(request(index))));
    }
    tasks.into_iter().map(|task| runtime.block_on(task).unwrap()).collect()
}

/// The time from this call to the end of `future`.
pub fn timed(future: impl Future<Output = ()>) -> impl Future<Output = Duration> {
    let began = Instant::now();
    async move {
        future.await;
        began.elapsed()
    }
}
