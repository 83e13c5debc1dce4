//! Parsers intern every identifier in one set, under one mutex. The fix has a mutex for each
//! bucket.

use std::sync::Mutex;

use rayon::prelude::*;

use crate::support::{digest, scramble, word};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "global_interner",
    source: Some("string-cache#268"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::LockContention],
    functions: &["intern"],
    advice: &[
        "shard",
        "bucket",
        "stripe",
        "split",
        "several locks",
        "each thread",
        "per thread",
        "per-thread",
        "thread-local",
        "thread_local",
    ],
    run,
};

const MODULES: u64 = 2400;
const MODULE_TOKENS: usize = 4000;
const IDENTIFIERS: u64 = 20_000;
const BUCKETS: usize = 4096;

#[derive(Clone, Default)]
struct Bucket(Vec<(u64, Box<str>)>);

impl Bucket {
    fn find_or_insert(&mut self, hash: u64, text: &str) -> u64 {
        if !self.0.iter().any(|(known, name)| *known == hash && **name == *text) {
            self.0.push((hash, text.into()));
        }
        hash
    }
}

enum Interner {
    OneLock(Mutex<Vec<Bucket>>),
    BucketLocks(Vec<Mutex<Bucket>>),
}

impl Interner {
    fn intern(&self, text: &str) -> u64 {
        let hash = digest(text.as_bytes());
        let index = hash as usize % BUCKETS;
        match self {
            Self::OneLock(buckets) => buckets.lock().unwrap()[index].find_or_insert(hash, text),
            Self::BucketLocks(buckets) => buckets[index].lock().unwrap().find_or_insert(hash, text),
        }
    }
}

fn parse_module(module: u64, identifiers: &[String], interner: &Interner) -> u64 {
    let pick = |token| &identifiers[(scramble(module << 32 | token) % IDENTIFIERS) as usize];
    (0..).take(MODULE_TOKENS).map(|token| interner.intern(pick(token))).sum()
}

fn run(variant: Variant) -> u64 {
    let name = |id| format!("{}_{}", word(id, 3000), word(id + IDENTIFIERS, 3000));
    let identifiers: Vec<String> = (0..IDENTIFIERS).map(name).collect();
    let buckets = vec![Bucket::default(); BUCKETS];
    let interner = match variant {
        Variant::Flawed => Interner::OneLock(buckets.into()),
        Variant::Fixed => Interner::BucketLocks(buckets.into_iter().map(Mutex::new).collect()),
    };
    (0..MODULES).into_par_iter().map(|module| parse_module(module, &identifiers, &interner)).sum()
}
