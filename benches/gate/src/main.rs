//! The programs that the gate is tried on.
//!
//! `subject relax ROUNDS` is compared with itself. `subject relax ROUNDS MORE N` does MORE rounds
//! instead in one run of N, at random. `subject NAME THREADS flawed|fixed` has planted extra work, or
//! its remedy.

use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;
use std::ops::Range;
use std::thread;

use pdbg::probe;
use pdbg::sync::{Barrier, Mutex};

fn main() {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let number = |word: &str| word.parse().expect("a number");
    match words[..] {
        ["relax", rounds] => relax(number(rounds)),
        ["relax", rounds, more, one_in] => {
            let has_more = RandomState::new().hash_one(()).is_multiple_of(number(one_in));
            relax(number(if has_more { more } else { rounds }));
        }
        ["own-table", threads, variant] => own_table(number(threads), variant == "fixed"),
        ["scan-and-skip", threads, variant] => scan_and_skip(number(threads), variant == "fixed"),
        _ => panic!("no such program"),
    }
}

fn on_threads<T: Send>(count: u64, body: impl Fn(u64) -> T + Sync) -> Vec<T> {
    let body = &body;
    thread::scope(|scope| {
        let threads: Vec<_> = (0..count).map(|index| scope.spawn(move || body(index))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// A hash of `steps` steps, each of which needs the last one's result.
fn mix(seed: u64, steps: u64) -> u64 {
    let step = |state: u64, _| (state ^ (state >> 29)).wrapping_mul(0x2545_f491_4f6c_dd1d);
    black_box((0..steps).fold(black_box(seed) + 1, step))
}

fn part(all: u64, index: u64, threads: u64) -> Range<u64> {
    all * index / threads..all * (index + 1) / threads
}

/// Two threads compute, sweep more memory than a core's cache holds, and meet. So the machine's
/// neighbours, clock and scheduler all get to disturb it.
fn relax(rounds: u64) {
    #[probe]
    fn sweep(cells: &mut [u64], by: u64) {
        cells.iter_mut().for_each(|cell| *cell = cell.wrapping_add(by));
    }
    #[probe]
    fn solve(round: u64) -> u64 {
        mix(round, 1_500_000)
    }
    let (step, total) = (Barrier::named("step", 2), Mutex::named("total", 0));
    on_threads(2, |_| {
        let mut cells = vec![1; 1 << 20];
        for round in 0..rounds {
            sweep(&mut cells, solve(round));
            *total.lock().unwrap() ^= black_box(&cells)[0];
            step.wait();
        }
    });
}

/// Every thread builds the whole of a table that all could share.
fn own_table(threads: u64, fixed: bool) {
    const ENTRIES: u64 = 1_000;
    #[probe]
    fn build(entries: Range<u64>) -> Vec<u64> {
        entries.map(|entry| mix(entry, 80_000)).collect()
    }
    #[probe]
    fn answer(table: &[u64], queries: Range<u64>) -> u64 {
        queries.fold(0, |sum, query| sum ^ mix(table[(query % ENTRIES) as usize] >> 1, 20_000))
    }
    let shared =
        fixed.then(|| on_threads(threads, |index| build(part(ENTRIES, index, threads))).concat());
    black_box(on_threads(threads, |index| {
        let table = shared.clone().unwrap_or_else(|| build(0..ENTRIES));
        answer(&table, part(4_000, index, threads))
    }));
}

/// Every thread parses every record, only to learn that most are another's.
fn scan_and_skip(threads: u64, fixed: bool) {
    #[probe]
    fn parse(record: u64) -> u64 {
        mix(record, 6_000)
    }
    #[probe]
    fn index(parsed: u64) -> u64 {
        mix(parsed >> 1, 10_000)
    }
    black_box(on_threads(threads, |own| {
        let is_own = |record: &u64| record % threads == own;
        let parsed = (0..10_000)
            .filter(|record| !fixed || is_own(record))
            .map(|record| (record, parse(record)));
        parsed.filter(|(record, _)| is_own(record)).fold(0, |sum, (_, parsed)| sum ^ index(parsed))
    }));
}
