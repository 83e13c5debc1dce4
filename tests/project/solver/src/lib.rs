//! Work of a known shape, under a pdbg that has another name.

use std::hint::black_box;
use std::thread;
use std::time::Duration;

use perf::probe;
use perf::sync::Mutex;

#[probe(crate = perf)]
pub fn sum(count: u64) -> u64 {
    (0..count).map(black_box).sum()
}

#[probe(crate = perf)]
fn flush(millis: u64) {
    thread::sleep(Duration::from_millis(millis));
}

/// Each of `threads` adds up the same numbers, and then holds one lock for `millis`.
pub fn solve(threads: u64, count: u64, millis: u64) -> u64 {
    let journal = Mutex::named("journal", 0);
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                let part = sum(count);
                let mut journal = journal.lock().unwrap();
                flush(millis);
                *journal += part;
            });
        }
    });
    journal.into_inner().unwrap()
}
