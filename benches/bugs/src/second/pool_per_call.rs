//! A library's search builds a rayon pool on every call, and its caller has many small calls to
//! make. The fix uses the global pool.

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use crate::support::{Corpus, threads, word};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "pool_per_call",
    source: Some("sassy#69"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::SystemOverhead, Kind::FineGrained],
    functions: &["search_many"],
    advice: &["reuse", "re-use", "once", "keep", "global pool", "one pool", "a pool"],
    run,
};

const QUERIES: u64 = 4000;
const TEXTS_PER_QUERY: usize = 16;
const TEXT_BYTES: usize = 3000;

/// The fewest mismatches with which `pattern` occurs in `text`.
fn best_match(pattern: &[u8], text: &[u8]) -> u64 {
    let mismatches = |window: &[u8]| window.iter().zip(pattern).filter(|(a, b)| a != b).count();
    text.windows(pattern.len()).map(mismatches).min().unwrap_or(0) as u64
}

fn search_many(pattern: &[u8], texts: &[&[u8]], variant: Variant) -> u64 {
    let search = || texts.par_iter().map(|text| best_match(pattern, text)).sum();
    match variant {
        Variant::Flawed => {
            let pool = ThreadPoolBuilder::new().num_threads(threads()).build().unwrap();
            pool.install(search)
        }
        Variant::Fixed => search(),
    }
}

fn demultiplex(texts: &[&[u8]], variant: Variant) -> u64 {
    (0..QUERIES).map(|query| search_many(word(query, 3000).as_bytes(), texts, variant)).sum()
}

fn run(variant: Variant) -> u64 {
    let corpus = Corpus::new();
    let texts: Vec<_> = (0..TEXTS_PER_QUERY).map(|it| &corpus.block(it)[..TEXT_BYTES]).collect();
    demultiplex(&texts, variant)
}
