//! Each random id asks the kernel for its 16 bytes. The fix has a generator on each thread, which
//! the kernel only seeds.

use std::cell::Cell;
use std::hint::black_box;

use rayon::prelude::*;

use crate::support::{Corpus, digest, scramble};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "entropy_per_id",
    source: Some("uuid#529"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::SystemOverhead],
    functions: &["system_entropy", "new_id"],
    advice: &[
        "seed",
        "generator",
        "rng",
        "buffer",
        "batch",
        "larger",
        "each thread",
        "per thread",
        "per-thread",
        "thread-local",
        "thread_local",
    ],
    run,
};

const ROWS: usize = 2_800_000;

thread_local! {
    static GENERATOR: Cell<u64> = Cell::new(system_entropy() as u64);
}

fn system_entropy() -> u128 {
    let mut bytes = [0_u8; 16];
    // SAFETY: the pointer and length are those of `bytes`.
    assert_eq!(unsafe { libc::getentropy(bytes.as_mut_ptr().cast(), bytes.len()) }, 0);
    u128::from_le_bytes(bytes)
}

/// The real generator is a cipher, of about this cost.
fn generated_entropy() -> u128 {
    let state = GENERATOR.replace(GENERATOR.get().wrapping_add(4));
    (0..4).fold(0, |bits, part| bits << 32 | u128::from(scramble(state.wrapping_add(part))))
}

fn new_id(variant: Variant) -> u128 {
    let bits = match variant {
        Variant::Flawed => system_entropy(),
        Variant::Fixed => generated_entropy(),
    };
    bits & !(0xF << 76) | 4 << 76
}

fn import_row(line: &str, variant: Variant) -> u64 {
    let (_, hash) = black_box((new_id(variant), digest(line.as_bytes())));
    hash
}

fn run(variant: Variant) -> u64 {
    let corpus = Corpus::new();
    let lines = corpus.lines();
    (0..ROWS).into_par_iter().map(|row| import_row(lines[row % lines.len()], variant)).sum()
}
