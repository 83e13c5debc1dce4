//! Every hit in a tokenizer's cache takes a read lock that all threads share. The fix gives each
//! thread a cache.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::RwLock;

use rayon::prelude::*;

use crate::support::{Corpus, digest, scramble};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "read_locked_cache",
    source: Some("tokenizers#2028"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::TrueSharing, Kind::LockContention],
    functions: &["token_of"],
    advice: &[
        "each thread",
        "per thread",
        "per-thread",
        "thread-local",
        "thread_local",
        "own copy",
        "shard",
    ],
    run,
};

const DOCUMENTS: usize = 500;

thread_local! {
    static THREAD_CACHE: RefCell<HashMap<String, u64>> = RefCell::default();
}

struct Tokenizer {
    cache: RwLock<HashMap<String, u64>>,
    variant: Variant,
}

fn apply_merges(word: &str) -> u64 {
    (0..200).fold(digest(word.as_bytes()), |token, _| scramble(token))
}

fn token_from_thread_cache(word: &str) -> u64 {
    THREAD_CACHE.with_borrow_mut(|cache| match cache.get(word) {
        Some(&token) => token,
        None => *cache.entry(word.to_owned()).or_insert_with(|| apply_merges(word)),
    })
}

impl Tokenizer {
    fn token_of(&self, word: &str) -> u64 {
        if let Some(&token) = self.cache.read().unwrap().get(word) {
            return token;
        }
        let token = apply_merges(word);
        self.cache.write().unwrap().insert(word.to_owned(), token);
        token
    }

    fn encode(&self, words: &[&str]) -> u64 {
        match self.variant {
            Variant::Flawed => words.iter().map(|word| self.token_of(word)).sum(),
            Variant::Fixed => words.iter().map(|word| token_from_thread_cache(word)).sum(),
        }
    }
}

fn run(variant: Variant) -> u64 {
    let corpus = Corpus::new();
    let words: Vec<&str> = corpus.lines().into_iter().flat_map(str::split_whitespace).collect();
    let tokenizer = Tokenizer { cache: RwLock::default(), variant };
    (0..DOCUMENTS).into_par_iter().with_max_len(4).map(|_| tokenizer.encode(&words)).sum()
}
