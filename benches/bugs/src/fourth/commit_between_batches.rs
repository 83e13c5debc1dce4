//! An indexer parses a batch of files in parallel, and then commits it on one thread before it
//! parses the next. The fix parses the next batch during the commit.

use std::sync::mpsc::sync_channel;
use std::thread;

use rayon::prelude::*;

use crate::support::{Corpus, compressed_len, digest, scramble};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "commit_between_batches",
    source: Some("trusty-tools#20"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::SerialSection],
    functions: &["commit_batch", "reindex"],
    advice: &[
        "pipelin",
        "overlap",
        "parallel",
        "concurren",
        "background",
        "own thread",
        "another thread",
        "separate thread",
        "channel",
        "double buffer",
        "double-buffer",
    ],
    run,
};

const BATCHES: usize = 60;
const BATCH_FILES: usize = 200;
const FILE_POSTINGS: usize = 13_000;
const INDEX_SLOTS: usize = 1 << 12;

fn parse_batch(batch: usize, corpus: &Corpus) -> Vec<u64> {
    let parse = |file| compressed_len(corpus.block(file)) + digest(&file.to_le_bytes());
    (batch * BATCH_FILES..(batch + 1) * BATCH_FILES).into_par_iter().map(parse).collect()
}

fn commit_batch(index: &mut [u64; INDEX_SLOTS], documents: &[u64]) {
    for &document in documents {
        let mut term = document;
        for _ in 0..FILE_POSTINGS {
            term = scramble(term + document);
            index[term as usize % INDEX_SLOTS] += document & 0xFF;
        }
    }
}

fn reindex(index: &mut [u64; INDEX_SLOTS], corpus: &Corpus, variant: Variant) {
    let mut batches = (0..BATCHES).map(|batch| parse_batch(batch, corpus));
    match variant {
        Variant::Flawed => batches.for_each(|documents| commit_batch(index, &documents)),
        Variant::Fixed => thread::scope(|scope| {
            let (sender, parsed) = sync_channel(2);
            scope.spawn(move || batches.try_for_each(|documents| sender.send(documents)).unwrap());
            parsed.into_iter().for_each(|documents| commit_batch(index, &documents));
        }),
    }
}

fn run(variant: Variant) -> u64 {
    let mut index = [0; INDEX_SLOTS];
    reindex(&mut index, &Corpus::new(), variant);
    index.into_iter().map(scramble).sum()
}
