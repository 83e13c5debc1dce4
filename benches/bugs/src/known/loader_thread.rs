//! One spawned thread loads and decodes all the input, and only then do all threads compute. The
//! fix decodes in parallel too. It has no tracker source.

use std::thread;

use rayon::prelude::*;

use crate::support::{Corpus, digest, scramble};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "loader_thread",
    source: None,
    binary: "bug",
    file: file!(),
    kinds: &[Kind::SerialSection],
    functions: &["load_samples", "load_in_background"],
    advice: &["parallel", "par_iter", "spread", "split", "overlap"],
    run,
};

const SAMPLES: usize = 20_000;
const FEATURES: usize = 64;
const PERMUTATIONS: u64 = 450;

type Sample = [u32; FEATURES];

fn decode_sample(block: &[u8]) -> Sample {
    let mut counts = [0; FEATURES];
    for word in block.split(u8::is_ascii_whitespace) {
        counts[digest(word) as usize % FEATURES] += 1;
    }
    counts
}

fn load_samples(corpus: &Corpus, variant: Variant) -> Vec<Sample> {
    let decode = |index| decode_sample(corpus.block(index));
    match variant {
        Variant::Flawed => (0..SAMPLES).map(decode).collect(),
        Variant::Fixed => (0..SAMPLES).into_par_iter().map(decode).collect(),
    }
}

fn load_in_background(variant: Variant) -> thread::JoinHandle<Vec<Sample>> {
    thread::spawn(move || load_samples(&Corpus::new(), variant))
}

fn signature(sample: &Sample) -> u64 {
    let least = |seed| sample.iter().map(|&count| scramble(seed << 16 | u64::from(count))).min();
    (0..PERMUTATIONS).filter_map(least).sum()
}

fn run(variant: Variant) -> u64 {
    let samples = load_in_background(variant).join().unwrap();
    samples.par_iter().map(signature).sum()
}
