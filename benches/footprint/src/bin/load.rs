//! `load KIND COUNT` puts one kind of load on pdbg. Each makes exactly `COUNT` probed calls or lock
//! acquisitions, or both, and keeps nothing of its own that grows unless the load is about that.

use std::env;
use std::hint::black_box;

use pdbg::sync::{Barrier, Mutex};
use pdbg::{probe, thread};

#[probe]
#[inline(never)]
fn step(input: u64) -> u64 {
    black_box(input)
}

#[probe]
#[inline(never)]
fn descend(depth: u64) -> u64 {
    // The opaque result keeps this from becoming a loop.
    if depth > 1 { black_box(descend(depth - 1)) + 1 } else { 1 }
}

/// Shares the numbers below `count` between two threads.
fn on_two_threads(count: u64, each: impl Fn(u64) + Sync) {
    thread::scope(|scope| {
        scope.spawn(|| (0..count / 2).for_each(&each));
        scope.spawn(|| (count / 2..count).for_each(&each));
    });
}

fn calls(count: u64) {
    on_two_threads(count, |number| {
        step(number);
    });
}

/// Each lock replaces one of a pool on the heap, so that they do not all have one address.
fn short_lived_locks(count: u64) {
    let mut pool: Vec<_> = (0..1_024).map(|_| None).collect();
    for number in 0..count {
        let slot = number as usize % pool.len();
        let lock = pool[slot].insert(Box::new(Mutex::new(0)));
        *black_box(lock).lock().unwrap() += number;
    }
}

fn short_lived_threads(count: u64) {
    let total = Mutex::new(0);
    on_two_threads(count, |number| {
        thread::scope(|scope| {
            // Joined by hand, since the end of a scope does not wait for the thread itself to end.
            scope.spawn(|| *total.lock().unwrap() += step(number)).join().unwrap();
        });
    });
}

fn live_threads(count: u64) {
    let (total, all_started) = (&Mutex::new(0), &Barrier::new(count as usize));
    thread::scope(|scope| {
        for number in 0..count {
            scope.spawn(move || {
                *total.lock().unwrap() += step(number);
                all_started.wait();
            });
        }
    });
}

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [kind, count] = &arguments[..] else { panic!("expected KIND COUNT") };
    let count = count.parse().expect("COUNT must be a number");
    match &**kind {
        "calls" => calls(count),
        "short-lived-locks" => short_lived_locks(count),
        "short-lived-threads" => short_lived_threads(count),
        "live-threads" => live_threads(count),
        "recursion" => assert_eq!(descend(count), count),
        _ => panic!("there is no load `{kind}`"),
    }
}
