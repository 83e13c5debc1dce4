//! `rounds COUNT THREADS` has the threads sleep, take a lock and meet, that many times. A round of 64
//! takes about 10 ms.

use std::time::Duration;

use pdbg::sync::{Barrier, Mutex};
use pdbg::{probe, thread};

/// The lengths of sleep that the threads take turns at.
const SLEEPS: u64 = 64;

#[probe]
fn fetch(worker: u64, round: u64) {
    thread::sleep(Duration::from_micros(100 * ((worker * 7 + round * 13) % SLEEPS)));
}

#[probe]
fn record(journal: &Mutex<()>) {
    let _held = journal.lock().unwrap();
    thread::sleep(Duration::from_micros(50));
}

fn main() {
    let argument = |at| std::env::args().nth(at).and_then(|count| count.parse().ok());
    let [rounds, threads]: [u64; 2] = [1, 2].map(|at| argument(at).expect("expected two counts"));
    let (step, journal) = (&Barrier::named("step", threads as usize), &Mutex::named("journal", ()));
    thread::scope(|scope| {
        for worker in 0..threads {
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
