//! The work that the programs do, and the threads that they do it on.

use std::hint::black_box;
use std::thread;
use std::time::Duration;

/// Roughly how many steps of [`compute`] a core takes in a microsecond.
pub const STEPS_PER_MICRO: u64 = 550;

/// About `micros` of work. It is a count of steps and not a deadline, so a thread that loses its
/// core or is slowed by a profiler takes longer, as in a real program.
pub fn compute(micros: u64) -> u64 {
    steps(micros * STEPS_PER_MICRO)
}

/// Each step needs the last one's result and no memory, so its speed hardly depends on what the
/// other cores do, even those that share its hardware.
pub fn steps(count: u64) -> u64 {
    let mut state = black_box(count);
    for _ in 0..count {
        state = (state ^ (state >> 29)).wrapping_mul(0x2545_f491_4f6c_dd1d);
    }
    black_box(state)
}

/// Stands for I/O: time off the CPU that no other thread of the program ends.
pub fn sleep(micros: u64) {
    thread::sleep(Duration::from_micros(micros));
}

/// Runs `body` on `count` new threads, giving each its index, and joins them.
pub fn on_threads(count: u64, body: impl Fn(u64) + Sync) {
    let body = &body;
    thread::scope(|scope| {
        for index in 0..count {
            scope.spawn(move || body(index));
        }
    });
}

/// Runs each closure on a new thread, and joins them.
pub fn side_by_side(first: impl FnOnce() + Send, second: impl FnOnce() + Send) {
    thread::scope(|scope| {
        scope.spawn(first);
        scope.spawn(second);
    });
}

/// Gives rayon's global pool two workers, however many cores there are.
pub fn start_rayon() {
    rayon::ThreadPoolBuilder::new().num_threads(2).build_global().unwrap();
}

/// Runs `count` tasks on two of tokio's workers, giving each its index.
pub fn on_tokio<F: Future<Output = ()> + Send + 'static>(count: u64, task: impl Fn(u64) -> F) {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder.worker_threads(2).enable_time().build().unwrap();
    let tasks: Vec<_> = (0..count).map(|index| runtime.spawn(task(index))).collect();
    tasks.into_iter().for_each(|task| runtime.block_on(task).unwrap());
}
