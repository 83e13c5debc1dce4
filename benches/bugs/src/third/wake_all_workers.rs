//! A large pool wakes all its sleeping workers for each job, while a traversal finds jobs one at a
//! time. The fix wakes one.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex};
use std::thread;

use crate::support::{Corpus, compressed_len, digest};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "wake_all_workers",
    source: Some("rayon#394"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::InappropriateSync, Kind::Oversubscription, Kind::SystemOverhead],
    functions: &["spawn"],
    advice: &["notify_one", "wake one", "wake only", "wake fewer", "one thread"],
    run,
};

const WORKERS: usize = 64;
const SUBTREES: usize = 2500;
const SUBTREE_BLOCKS: usize = 3;
const DISCOVERY_BLOCKS: usize = 10;

#[derive(Default)]
struct Jobs {
    waiting: VecDeque<usize>,
    is_closed: bool,
}

#[derive(Default)]
struct Pool {
    jobs: Mutex<Jobs>,
    changed: Condvar,
}

impl Pool {
    fn spawn(&self, subtree: usize, variant: Variant) {
        self.jobs.lock().unwrap().waiting.push_back(subtree);
        match variant {
            Variant::Flawed => self.changed.notify_all(),
            Variant::Fixed => self.changed.notify_one(),
        }
    }

    fn close(&self) {
        self.jobs.lock().unwrap().is_closed = true;
        self.changed.notify_all();
    }

    fn next_job(&self) -> Option<usize> {
        let is_idle = |jobs: &mut Jobs| jobs.waiting.is_empty() && !jobs.is_closed;
        self.changed.wait_while(self.jobs.lock().unwrap(), is_idle).unwrap().waiting.pop_front()
    }
}

fn style_subtree(subtree: usize, corpus: &Corpus) -> u64 {
    (subtree..subtree + SUBTREE_BLOCKS).map(|block| compressed_len(corpus.block(block))).sum()
}

fn run_worker(pool: &Pool, corpus: &Corpus) -> u64 {
    std::iter::from_fn(|| pool.next_job()).map(|subtree| style_subtree(subtree, corpus)).sum()
}

fn traverse_document(pool: &Pool, corpus: &Corpus, variant: Variant) -> u64 {
    let mut hashes = 0;
    for subtree in 0..SUBTREES {
        let blocks = subtree..subtree + DISCOVERY_BLOCKS;
        hashes += blocks.map(|block| digest(corpus.block(block))).sum::<u64>();
        pool.spawn(subtree, variant);
    }
    pool.close();
    hashes
}

fn run(variant: Variant) -> u64 {
    let (pool, corpus) = (Pool::default(), Corpus::new());
    thread::scope(|scope| {
        let workers: Vec<_> =
            (0..WORKERS).map(|_| scope.spawn(|| run_worker(&pool, &corpus))).collect();
        let hashes = traverse_document(&pool, &corpus, variant);
        hashes + workers.into_iter().map(|worker| worker.join().unwrap()).sum::<u64>()
    })
}
