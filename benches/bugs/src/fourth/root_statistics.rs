//! Every playout of a tree search adds its result to the root's atomic statistics. The fix adds up
//! the root's share on each thread, and applies it in batches.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::support::{scramble, sum_over_threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "root_statistics",
    source: Some("Monty#119"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::TrueSharing],
    functions: &["add", "search"],
    advice: &[
        "each thread",
        "per thread",
        "per-thread",
        "thread-local",
        "thread_local",
        "each worker",
        "per worker",
        "per-worker",
        "batch",
        "local",
        "accumulat",
        "shard",
        "less often",
    ],
    run,
};

const PLAYOUTS: u64 = 12_000_000;
const PLAYOUT_MOVES: usize = 8;
const BATCH_PLAYOUTS: u64 = 256;

#[derive(Default)]
struct Results {
    visits: u64,
    score: u64,
    squares: u64,
}

/// The sums are read only after the threads are joined, so `Relaxed` is enough.
#[derive(Default)]
struct Node {
    visits: AtomicU64,
    score: AtomicU64,
    squares: AtomicU64,
}

impl Node {
    fn add(&self, results: &Results) {
        self.visits.fetch_add(results.visits, Relaxed);
        self.score.fetch_add(results.score, Relaxed);
        self.squares.fetch_add(results.squares, Relaxed);
    }
}

fn play_out(seed: u64) -> u64 {
    (0..PLAYOUT_MOVES).fold(seed, |position, _| scramble(position)) % 1000
}

fn search(root: &Node, searcher: u64, variant: Variant) -> u64 {
    let (mut pending, mut best) = (Results::default(), 0);
    for playout in 0..PLAYOUTS {
        let score = play_out(searcher * PLAYOUTS + playout);
        best = best.max(score);
        pending.visits += 1;
        pending.score += score;
        pending.squares += score * score;
        if variant == Variant::Flawed || pending.visits == BATCH_PLAYOUTS {
            root.add(&pending);
            pending = Results::default();
        }
    }
    root.add(&pending);
    best
}

fn run(variant: Variant) -> u64 {
    let root = Node::default();
    let best = sum_over_threads(|searcher| search(&root, searcher as u64, variant));
    best + root.visits.into_inner() + root.score.into_inner() + root.squares.into_inner()
}
