//! Threads share one matcher, and each search of a short text borrows scratch space from the
//! matcher's locked pool. The fix gives each thread a clone, which has a pool of its own.

use std::sync::Mutex;

use crate::support::{Corpus, sum_over_threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "shared_scratch_pool",
    source: Some("regex#934"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::LockContention, Kind::TrueSharing],
    functions: &["take_scratch", "return_scratch", "is_match", "count_matches", "run"],
    advice: &[
        "each thread",
        "per thread",
        "per-thread",
        "thread-local",
        "thread_local",
        "each worker",
        "per worker",
        "per-worker",
        "clone",
        "own copy",
        "shard",
        "stripe",
    ],
    run,
};

const PASSES: usize = 300;

type Scratch = Vec<usize>;

struct Matcher {
    pattern: &'static [u8],
    pool: Mutex<Vec<Scratch>>,
}

impl Clone for Matcher {
    fn clone(&self) -> Self {
        Self::new(self.pattern)
    }
}

impl Matcher {
    fn new(pattern: &'static [u8]) -> Self {
        Self { pattern, pool: Mutex::default() }
    }

    fn take_scratch(&self) -> Scratch {
        self.pool.lock().unwrap().pop().unwrap_or_else(|| Vec::with_capacity(64))
    }

    fn return_scratch(&self, scratch: Scratch) {
        self.pool.lock().unwrap().push(scratch);
    }

    fn is_match(&self, text: &[u8]) -> bool {
        let mut starts = self.take_scratch();
        starts.clear();
        starts.extend((0..text.len()).filter(|&at| text[at] == self.pattern[0]));
        let found = starts.iter().any(|&at| text[at..].starts_with(self.pattern));
        self.return_scratch(starts);
        found
    }
}

fn count_matches(matcher: &Matcher, words: &[&str]) -> u64 {
    let pass = |_| words.iter().filter(|word| matcher.is_match(word.as_bytes())).count() as u64;
    (0..PASSES).map(pass).sum()
}

fn run(variant: Variant) -> u64 {
    let (matcher, corpus) = (Matcher::new(b"er"), Corpus::new());
    let words: Vec<&str> = corpus.lines().into_iter().flat_map(|line| line.split(' ')).collect();
    sum_over_threads(|_| match variant {
        Variant::Flawed => count_matches(&matcher, &words),
        Variant::Fixed => count_matches(&matcher.clone(), &words),
    })
}
