//! rayon's `fold` makes an accumulator for each piece that it splits off, and here they are costly
//! to finish, as pairing contexts are. The fix has one for each thread.

use rayon::prelude::*;

use crate::support::{scramble, threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "accumulator_per_split",
    source: Some("rayon#1124"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::FineGrained, Kind::ExtraWork],
    functions: &["verify_batch"],
    advice: &[
        "with_min_len",
        "chunk",
        "larger",
        "coarser",
        "fewer",
        "batch",
        "each thread",
        "per thread",
        "per-thread",
        "thread-local",
        "thread_local",
    ],
    run,
};

const BATCHES: u64 = 230;
const BATCH_SIGNATURES: u64 = 256;
const LIMBS: usize = 64;
const SIGNATURE_ROUNDS: u64 = 60;
const CONTEXT_ROUNDS: u64 = 1500;
const MODULUS: u64 = 0xFFFF_FFFB;

/// A product in a ring, which stands for a pairing's.
struct Context([u64; LIMBS]);

fn hash_to_ring(seed: u64, rounds: u64) -> [u64; LIMBS] {
    let limb = |limb: usize| (0..rounds).fold(seed << 8 | limb as u64, |x, _| scramble(x));
    std::array::from_fn(|index| limb(index) % (MODULUS - 1) + 1)
}

fn power(base: u64, exponent: u64) -> u64 {
    (0..exponent).fold(1, |product, _| product * base % MODULUS)
}

impl Context {
    fn new() -> Self {
        Self([1; LIMBS])
    }

    fn multiply(mut self, factor: [u64; LIMBS]) -> Self {
        self.0.iter_mut().zip(factor).for_each(|(limb, factor)| *limb = *limb * factor % MODULUS);
        self
    }

    fn aggregate(self, signature: u64) -> Self {
        self.multiply(hash_to_ring(signature, SIGNATURE_ROUNDS))
    }

    /// A power of a product is the product of the powers, so the pieces do not change the result.
    fn commit(self) -> Self {
        Self(self.0.map(|limb| power(limb, CONTEXT_ROUNDS)))
    }

    fn merge(self, other: Self) -> Self {
        self.multiply(other.0)
    }
}

fn verify_batch(signatures: &[u64]) -> Context {
    let contexts = signatures.par_iter().copied().fold(Context::new, Context::aggregate);
    contexts.map(Context::commit).reduce(Context::new, Context::merge)
}

fn verify_in_shares(signatures: &[u64], threads: usize) -> Context {
    let shares = signatures.par_chunks(signatures.len().div_ceil(threads));
    let contexts =
        shares.map(|share| share.iter().copied().fold(Context::new(), Context::aggregate));
    contexts.map(Context::commit).reduce(Context::new, Context::merge)
}

fn run(variant: Variant) -> u64 {
    let threads = threads();
    let verify = |batch: u64| -> u64 {
        let signatures: Vec<u64> =
            (0..BATCH_SIGNATURES).map(|it| scramble(batch << 16 | it)).collect();
        let product = match variant {
            Variant::Flawed => verify_batch(&signatures),
            Variant::Fixed => verify_in_shares(&signatures, threads),
        };
        product.0.iter().sum()
    };
    (0..BATCHES).map(verify).sum()
}
