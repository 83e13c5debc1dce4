//! `rounds COUNT` has 64 threads sleep, take a lock and meet, that many times. A round takes about 10 ms.

use std::time::Duration;

use pdbg::sync::{Barrier, Mutex};
use pdbg::{probe, thread};

const THREADS: u64 = 64;

#[probe]
fn fetch(worker: u64, round: u64) {
    thread::sleep(Duration::from_micros(100 * ((worker * 7 + round * 13) % THREADS)));
}

#[probe]
fn record(journal: &Mutex<()>) {
    let _held = journal.lock().unwrap();
    thread::sleep(Duration::from_micros(50));
}

fn main() {
    let rounds =
        std::env::args().nth(1).and_then(|count| count.parse().ok()).expect("expected COUNT");
    let (step, journal) = (&Barrier::named("step", THREADS as usize), &Mutex::named("journal", ()));
    thread::scope(|scope| {
        for worker in 0..THREADS {
            scope.spawn(move || {
                for round in 0..rounds {
                    fetch(worker, round);
                    record(journal);
                    step.wait();
                }
            });
        }
    });
}
