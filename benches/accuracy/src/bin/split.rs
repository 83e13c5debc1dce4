//! `split USE...` puts two cores to each of those uses in turn, for equal times. It prints what its own
//! clock measured: a line for each use, with the seconds of a core that went to it.

use std::collections::BTreeMap;
use std::fs::File;
use std::hint::black_box;
use std::io::Read;
use std::sync::{Barrier, Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{env, thread};

use accuracy::work::{compute, on_threads};

const RUN: Duration = Duration::from_secs(4);
const ROUNDS: u32 = 8;
/// 256 MiB, which no cache holds.
const TABLE_SLOTS: usize = 1 << 26;

/// Repeats a `step` of some tens of microseconds until `length` has passed.
fn repeat(length: Duration, mut step: impl FnMut()) {
    let began = Instant::now();
    while began.elapsed() < length {
        step();
    }
}

fn work(length: Duration) {
    repeat(length, || _ = compute(50));
}

/// Each slot has the index of the next, in one cycle that no prefetcher follows.
fn chain() -> Vec<u32> {
    let next = |slot: usize| (slot.wrapping_mul(1_664_525) + 1_013_904_223) % TABLE_SLOTS;
    (0..TABLE_SLOTS).map(|slot| next(slot) as u32).collect()
}

#[inline(never)]
fn stall(length: Duration, table: &[u32], at: &mut u32) {
    repeat(length, || *at = (0..1_000).fold(*at, |at, _| table[at as usize]));
}

#[inline(never)]
fn coordinate(length: Duration) {
    let (sender, receiver) = mpsc::sync_channel(64);
    repeat(length, || {
        for item in 0..2_000 {
            sender.send(item).unwrap();
            receiver.recv().unwrap();
        }
    });
}

#[inline(never)]
fn allocate(length: Duration) {
    // These are too large for a thread's cache of chunks, so the loop around them counts for little.
    let mut held: [Vec<u8>; 16] = Default::default();
    repeat(length, || {
        for turn in 0..1_000 {
            held[turn * 7 % 16] = black_box(Vec::with_capacity(1_500 + turn % 13 * 300));
        }
    });
}

#[inline(never)]
fn call_the_kernel(length: Duration) {
    let (mut source, mut buffer) = (File::open("/dev/urandom").unwrap(), [0; 16_384]);
    repeat(length, || source.read_exact(&mut buffer).unwrap());
}

fn main() {
    let uses: Vec<String> = env::args().skip(1).collect();
    let has = |name: &str| uses.iter().any(|given| given == name);
    let turn = RUN / ROUNDS / uses.len() as u32;
    let spent = Mutex::new(BTreeMap::<&str, Duration>::new());
    let timed = |names: &[&'static str], body: &mut dyn FnMut()| {
        let began = Instant::now();
        body();
        let mut spent = spent.lock().unwrap();
        names.iter().for_each(|name| *spent.entry(name).or_default() += began.elapsed());
    };
    let mut table = Vec::new();
    if has("stalled") {
        timed(&["unused"], &mut || table = chain());
    }
    if has("unused") {
        timed(&["working", "unused"], &mut || work(turn * ROUNDS));
    }
    let barrier = Barrier::new(2);
    on_threads(2, |index| {
        let mut at = index as u32 * 12_345;
        for usage in uses.iter().cycle().take(uses.len() * ROUNDS as usize) {
            match usage.as_str() {
                "working" => timed(&["working"], &mut || work(turn)),
                "stalled" => timed(&["stalled"], &mut || stall(turn, &table, &mut at)),
                "coordinating" => timed(&["coordinating"], &mut || coordinate(turn)),
                "allocating" => timed(&["allocating"], &mut || allocate(turn)),
                "kernel" => timed(&["kernel"], &mut || call_the_kernel(turn)),
                "io" => timed(&["io"], &mut || thread::sleep(turn)),
                "waiting" if index == 0 => timed(&["working"], &mut || work(turn)),
                "waiting" | "unused" => {}
                other => panic!("{other} is no use that can be planted"),
            }
            timed(&["waiting"], &mut || _ = barrier.wait());
        }
    });
    for (usage, time) in spent.into_inner().unwrap() {
        println!("{usage} {}", time.as_secs_f64());
    }
}
