//! Synchronisation that protects or orders nothing. The fix takes it away.

use std::hint::black_box;

use pdbg::probe;
use pdbg::report::FindingKind;
use pdbg::sync::{Barrier, Condvar, Mutex};

use super::Culprit::Probe;
use super::Waits::Nobody;
use super::{Kind, Planted, Variant};
use crate::work::{compute, on_threads, steps};

const KIND: Kind = Kind(FindingKind::UnnecessarySync);

pub const PROGRAMS: &[Planted] = &[
    KIND.row("needless-lock", one_taker, Probe("fill"), Nobody),
    KIND.row("needless-lock-each", lock_each, Probe("fill"), Nobody),
    KIND.row("needless-barrier", barrier_twice, Probe("solve"), Nobody),
    KIND.row("needless-notify", unheard, Probe("collect"), Nobody),
];

type Histogram = Vec<u64>;

/// Adds to a histogram, under a lock for each value or once fixed, one for all.
#[probe]
fn fill<G: std::ops::DerefMut<Target = Histogram>>(variant: Variant, lock: impl Fn() -> G) {
    let buckets = (0..12_000_000_usize).map(|value| black_box(value) % 64);
    match variant {
        Variant::Flawed => buckets.for_each(|bucket| lock()[bucket] += 1),
        Variant::Fixed => {
            let mut histogram = lock();
            buckets.for_each(|bucket| histogram[bucket] += 1);
        }
    }
}

/// Work that has nothing to do with any lock.
#[probe]
fn prepare(micros: u64) {
    compute(micros);
}

/// The main thread only reads the result, once its worker is done.
fn one_taker(variant: Variant) {
    let histogram = Mutex::named("histogram", vec![0; 64]);
    on_threads(1, |_| {
        prepare(120_000);
        fill(variant, || histogram.lock().unwrap());
    });
    black_box(histogram.lock().unwrap().len());
}

/// Each worker makes its own lock, at one line.
fn lock_each(variant: Variant) {
    on_threads(2, |_| {
        let histogram = pdbg::parking_lot::Mutex::new(vec![0; 64]);
        prepare(120_000);
        fill(variant, || black_box(&histogram).lock());
    });
}

/// The second wait of each round follows the first at once.
fn barrier_twice(variant: Variant) {
    #[probe]
    fn solve(variant: Variant, barrier: &Barrier) {
        for _ in 0..3_000 {
            prepare(40);
            (0..variant.pick(2, 1)).for_each(|_| _ = barrier.wait());
        }
    }

    let barrier = Barrier::named("step", 2);
    on_threads(2, |_| solve(variant, &barrier));
}

/// Each result is announced, though the main thread will ask only for the last.
fn unheard(variant: Variant) {
    const RESULTS: u64 = 300_000;

    #[probe]
    fn collect(variant: Variant, done: &Mutex<(u64, bool)>, grew: &Condvar) {
        for _ in 0..RESULTS {
            steps(400);
            let (count, is_awaited) = &mut *done.lock().unwrap();
            *count += 1;
            if variant == Variant::Flawed || (*is_awaited && *count == RESULTS) {
                grew.notify_one();
            }
        }
    }

    let (done, grew) = (Mutex::new((0, false)), Condvar::named("grew"));
    on_threads(1, |_| collect(variant, &done, &grew));
    let mut done = done.lock().unwrap();
    done.1 = true;
    drop(grew.wait_while(done, |done| done.0 < RESULTS).unwrap());
}
