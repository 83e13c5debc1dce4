//! An external sorter sorts each segment on one thread, though here its records are made in
//! parallel. The fix sorts in parallel too.

use rayon::prelude::*;

use crate::support::{Corpus, digest, scramble};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "serial_segment_sort",
    source: Some("extsort-rs#3"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::SerialSection],
    functions: &["sort_segment"],
    advice: &["par_sort", "parallel", "rayon", "par_iter", "spread"],
    run,
};

const SEGMENTS: u64 = 20;
const SEGMENT_RECORDS: u64 = 400_000;
const KEY_BYTES: usize = 24;

fn extract_keys(segment: u64, corpus: &Corpus) -> Vec<&[u8]> {
    let key = |record| {
        let seed = scramble(record) as usize;
        let block = corpus.block(seed);
        &block[(seed >> 8) % (block.len() - KEY_BYTES)..][..KEY_BYTES]
    };
    (segment * SEGMENT_RECORDS..(segment + 1) * SEGMENT_RECORDS).into_par_iter().map(key).collect()
}

fn sort_segment(keys: &mut [&[u8]], variant: Variant) {
    match variant {
        Variant::Flawed => keys.sort_unstable(),
        Variant::Fixed => keys.par_sort_unstable(),
    }
}

fn run(variant: Variant) -> u64 {
    let corpus = Corpus::new();
    let mut checksum = 0;
    for segment in 0..SEGMENTS {
        let mut keys = extract_keys(segment, &corpus);
        sort_segment(&mut keys, variant);
        checksum +=
            keys.par_iter().enumerate().map(|(at, key)| digest(key) ^ at as u64).sum::<u64>();
    }
    checksum
}
