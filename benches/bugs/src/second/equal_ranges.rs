//! A chain's blocks are re-executed in one equal range for each thread, and later blocks hold far
//! more transactions. The fix has threads claim short ranges from a counter.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use crate::support::{scramble, sum_over_threads, threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "equal_ranges",
    source: Some("reth#22242"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::LoadImbalance],
    functions: &["re_execute", "execute_range"],
    advice: &[
        "steal",
        "queue",
        "dynamic",
        "counter",
        "smaller",
        "interleav",
        "in turn",
        "on demand",
    ],
    run,
};

const BLOCKS: u64 = 8000;
const CLAIMED_BLOCKS: u64 = 50;
const MAX_TRANSACTIONS: u64 = 300;
const INSTRUCTIONS: usize = 400;

fn transaction_count(block: u64) -> u64 {
    1 + MAX_TRANSACTIONS * block.pow(3) / BLOCKS.pow(3)
}

fn execute_transaction(seed: u64) -> u64 {
    let mut storage = [0; 32];
    (0..INSTRUCTIONS).fold(seed, |top, _| {
        let slot = &mut storage[top as usize % 32];
        *slot = scramble(top ^ *slot);
        *slot
    })
}

fn execute_block(block: u64) -> u64 {
    (0..transaction_count(block)).map(|index| execute_transaction(block << 16 | index)).sum()
}

fn execute_range(blocks: Range<u64>) -> u64 {
    blocks.map(execute_block).sum()
}

fn re_execute() -> u64 {
    let share = BLOCKS.div_ceil(threads() as u64);
    let start = |first| thread::spawn(move || execute_range(first..BLOCKS.min(first + share)));
    let workers: Vec<_> = (0..BLOCKS).step_by(share as usize).map(start).collect();
    workers.into_iter().map(|worker| worker.join().unwrap()).sum()
}

fn re_execute_on_demand() -> u64 {
    // Relaxed: it only hands out numbers.
    let next = AtomicU64::new(0);
    sum_over_threads(|_| {
        let firsts = std::iter::repeat_with(|| next.fetch_add(CLAIMED_BLOCKS, Relaxed));
        let firsts = firsts.take_while(|&first| first < BLOCKS);
        firsts.map(|first| execute_range(first..BLOCKS.min(first + CLAIMED_BLOCKS))).sum()
    })
}

fn run(variant: Variant) -> u64 {
    match variant {
        Variant::Flawed => re_execute(),
        Variant::Fixed => re_execute_on_demand(),
    }
}
