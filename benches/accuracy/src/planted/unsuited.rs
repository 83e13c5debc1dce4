//! Synchronisation of a kind that does not suit its use. The fix is the kind that does.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pdbg::report::FindingKind;
use pdbg::sync::{Condvar, Mutex, RwLock, mpsc};
use pdbg::{parking_lot, probe};

use super::Culprit::Probe;
use super::Waits::{At, Nobody};
use super::{Kind, Planted, Variant};
use crate::work::{compute, on_threads, side_by_side, sleep, steps};

const KIND: Kind = Kind(FindingKind::InappropriateSync);

pub const PROGRAMS: &[Planted] = &[
    KIND.row("read-mostly", read_mostly, Probe("search"), At("routes")),
    KIND.row("read-mostly-parking-lot", read_mostly_parking_lot, Probe("search"), At("routes")),
    KIND.row("counter", counter, Probe("count"), Nobody),
    KIND.row("counter-parking-lot", counter_parking_lot, Probe("count"), Nobody),
    KIND.row("broadcast-to-pool", broadcast_to_pool, Probe("submit"), Nobody),
    KIND.row("broadcast-turns", broadcast_turns, Probe("take_turns"), Nobody),
    KIND.row("polling-with-naps", polling_with_naps, Probe("append"), Nobody),
    KIND.row("polling-for-news", polling_for_news, Probe("watch"), Nobody),
];

#[probe]
fn prepare(micros: u64) -> u64 {
    compute(micros)
}

#[probe]
fn search(routes: &[u64]) {
    compute(routes[0]);
}

/// Two threads search a table, and now and then one changes it.
fn route(micros: u64, read: impl Fn() + Sync, write: impl Fn() + Sync) {
    on_threads(2, |_| {
        for request in 0..120_000 / micros {
            prepare(micros / 4);
            if request % 200 == 199 { write() } else { read() }
        }
    });
}

fn read_mostly(variant: Variant) {
    let (mutex, rwlock) = (Mutex::named("routes", vec![200]), RwLock::named("routes", vec![200]));
    match variant {
        Variant::Flawed => {
            route(200, || search(&mutex.lock().unwrap()), || mutex.lock().unwrap().push(0));
        }
        Variant::Fixed => {
            route(200, || search(&rwlock.read().unwrap()), || rwlock.write().unwrap().push(0));
        }
    }
}

fn read_mostly_parking_lot(variant: Variant) {
    let mutex = parking_lot::Mutex::named("routes", vec![40]);
    let rwlock = parking_lot::RwLock::named("routes", vec![40]);
    match variant {
        Variant::Flawed => route(40, || search(&mutex.lock()), || mutex.lock().push(0)),
        Variant::Fixed => route(40, || search(&rwlock.read()), || rwlock.write().push(0)),
    }
}

/// Counts items in a shared total, or once fixed, in a local that is added to it at the end.
#[probe]
fn count(variant: Variant, steps_each: u64, add: impl Fn(u64)) {
    let items = 50_000_000 / steps_each;
    for _ in 0..items {
        steps(steps_each);
        if variant == Variant::Flawed {
            add(1);
        }
    }
    add(variant.pick(0, items));
}

fn counter(variant: Variant) {
    let total = Mutex::named("total", 0);
    on_threads(2, |_| count(variant, 40, |more| *total.lock().unwrap() += more));
}

fn counter_parking_lot(variant: Variant) {
    struct Hits(u64);

    let total = parking_lot::Mutex::named("total", Hits(0));
    on_threads(2, |_| count(variant, 100, |more| total.lock().0 += more));
}

/// Two busy threads hand small jobs to a pool. Each wakes all of it, and one gets the job.
fn broadcast_to_pool(variant: Variant) {
    #[probe]
    fn submit(variant: Variant, jobs: &Mutex<Option<u64>>, came: &Condvar) {
        for _ in 0..600 {
            prepare(250);
            jobs.lock().unwrap().iter_mut().for_each(|jobs| *jobs += 1);
            variant.pick(Condvar::notify_all as fn(&Condvar), Condvar::notify_one)(came);
        }
    }

    // `None` closes the pool.
    let (jobs, came) = (Mutex::new(Some(0)), Condvar::named("came"));
    let feed = || {
        on_threads(2, |_| submit(variant, &jobs, &came));
        *jobs.lock().unwrap() = None;
        came.notify_all();
    };
    let take = || {
        let mut jobs = came.wait_while(jobs.lock().unwrap(), |jobs| *jobs == Some(0)).unwrap();
        jobs.as_mut().map(|jobs| *jobs -= 1)
    };
    side_by_side(feed, || {
        on_threads(32, |_| std::iter::from_fn(take).for_each(|()| _ = compute(5)))
    });
}

/// Threads go in a fixed order. All wait at one condvar, or once fixed, each at its own.
fn broadcast_turns(variant: Variant) {
    const THREADS: u64 = 16;

    #[probe]
    fn take_turns(thread: u64, turn: &Mutex<u64>, changed: &[Condvar]) {
        let condvar_of = |thread| &changed[thread as usize % changed.len()];
        for _ in 0..150 {
            let guard = turn.lock().unwrap();
            let mut turn = condvar_of(thread).wait_while(guard, |turn| *turn != thread).unwrap();
            *turn = (thread + 1) % THREADS;
            condvar_of(*turn).notify_all();
        }
    }

    let changed: Vec<_> = (0..variant.pick(1, THREADS)).map(|_| Condvar::new()).collect();
    let turn = Mutex::new(0);
    on_threads(THREADS, |thread| take_turns(thread, &turn, &changed));
}

/// A thread that finds the lock taken sleeps for far longer than any hold lasts.
fn polling_with_naps(variant: Variant) {
    #[probe]
    fn append(variant: Variant, log: &Mutex<Vec<u64>>) {
        let mut log = loop {
            match variant {
                Variant::Flawed if let Ok(log) = log.try_lock() => break log,
                Variant::Flawed => sleep(2_000),
                Variant::Fixed => break log.lock().unwrap(),
            }
        };
        log.push(compute(1));
    }

    let log = Mutex::named("log", Vec::new());
    on_threads(2, |thread| {
        for item in 0..3_000 {
            prepare(30 + (item * (7 + 4 * thread)) % 41);
            append(variant, &log);
        }
    });
}

/// A third thread looks for messages without pause, and takes a share of the workers' cores.
fn polling_for_news(variant: Variant) {
    #[probe]
    fn watch(inbox: &Mutex<Vec<u64>>, is_over: &AtomicBool) {
        while !is_over.load(Relaxed) {
            black_box(inbox.try_lock().map(|mut inbox| inbox.pop()).ok());
        }
    }

    let (inbox, is_over) = (Mutex::named("inbox", Vec::new()), AtomicBool::new(false));
    let (sender, receiver) = mpsc::channel();
    let work = || {
        on_threads(2, |_| {
            for message in (0..20).map(|_| prepare(10_000)) {
                match variant {
                    Variant::Flawed => inbox.lock().unwrap().push(message),
                    Variant::Fixed => sender.send(message).unwrap(),
                }
            }
        });
        is_over.store(true, Relaxed);
    };
    side_by_side(work, || match variant {
        Variant::Flawed => watch(&inbox, &is_over),
        Variant::Fixed => receiver.into_iter().take(40).for_each(drop),
    });
}
