//! A model's forward pass runs many short parallel loops from a thread outside rayon's pool, which
//! sleeps and is woken for each. The fix enters the pool once for each pass.

use rayon::prelude::*;

use crate::support::{Corpus, digest};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "pool_entry_per_product",
    source: Some("ferrox#167"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::FineGrained, Kind::SystemOverhead, Kind::InappropriateSync],
    functions: &["multiply", "forward", "run"],
    advice: &[
        "install",
        "inside the pool",
        "within the pool",
        "enter the pool",
        "scope",
        "coarse",
        "larger",
        "bigger",
        "batch",
        "sequential",
        "serial",
        "threshold",
        "fuse",
    ],
    run,
};

const TOKENS: usize = 380;
const PRODUCTS: usize = 150;
const ROWS: usize = 16;
const ROW_BYTES: usize = 512;

fn multiply(weights: &[u8], input: &[u64; ROWS]) -> [u64; ROWS] {
    let mut output = [0; ROWS];
    let bias = input.iter().sum::<u64>() >> 5;
    let rows = output.par_iter_mut().zip(weights.par_chunks(ROW_BYTES));
    rows.for_each(|(cell, row)| *cell = digest(row) + bias);
    output
}

fn forward(token: usize, model: &Corpus) -> u64 {
    let step = |state, product| multiply(model.block(token + product), &state);
    (0..PRODUCTS).fold([token as u64; ROWS], step).iter().sum()
}

fn run(variant: Variant) -> u64 {
    let model = Corpus::new();
    let decode = |token| match variant {
        Variant::Flawed => forward(token, &model),
        Variant::Fixed => rayon::scope(|_| forward(token, &model)),
    };
    (0..TOKENS).map(decode).sum()
}
