//! A k-means assigns its vectors in parallel blocks, and a block is so large that an ordinary input
//! is little more than one. The fix has smaller blocks.

use rayon::prelude::*;

use crate::support::scramble;
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "oversized_blocks",
    source: Some("gathers#14"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::LoadImbalance, Kind::SerialSection],
    functions: &["assign", "assign_block"],
    advice: &[
        "smaller",
        "split",
        "finer",
        "more chunks",
        "more pieces",
        "more blocks",
        "chunk size",
        "block size",
        "with_max_len",
    ],
    run,
};

const VECTORS: usize = 18_000;
const CENTROIDS: usize = 128;
const DIMENSIONS: usize = 32;
const ITERATIONS: usize = 24;
const FLAWED_BLOCK_VECTORS: usize = 16_384;
const FIXED_BLOCK_VECTORS: usize = 256;

type Vector = [f32; DIMENSIONS];

fn distance(from: &Vector, to: &Vector) -> f32 {
    from.iter().zip(to).map(|(from, to)| (from - to) * (from - to)).sum()
}

fn assign_block(vectors: &[Vector], centroids: &[Vector], labels: &mut [usize]) {
    for (vector, label) in vectors.iter().zip(labels) {
        let distances = centroids.iter().map(|centroid| distance(vector, centroid)).enumerate();
        *label = distances.min_by(|one, other| one.1.total_cmp(&other.1)).unwrap().0;
    }
}

fn assign(vectors: &[Vector], centroids: &[Vector], labels: &mut [usize], variant: Variant) {
    let block = match variant {
        Variant::Flawed => FLAWED_BLOCK_VECTORS,
        Variant::Fixed => FIXED_BLOCK_VECTORS,
    };
    let blocks = vectors.par_chunks(block).zip(labels.par_chunks_mut(block));
    blocks.for_each(|(vectors, labels)| assign_block(vectors, centroids, labels));
}

fn update(centroids: &mut [Vector], vectors: &[Vector], labels: &[usize]) {
    let mut counts = [0.0; CENTROIDS];
    for (vector, &label) in vectors.iter().zip(labels) {
        counts[label] += 1.0;
        let weight = 1.0 / counts[label];
        for (mean, value) in centroids[label].iter_mut().zip(vector) {
            *mean += (value - *mean) * weight;
        }
    }
}

fn run(variant: Variant) -> u64 {
    let vector =
        |id| std::array::from_fn(|at| (scramble((id * DIMENSIONS + at) as u64) % 100) as f32);
    let vectors: Vec<Vector> = (0..VECTORS).map(vector).collect();
    let (mut centroids, mut labels) = (vectors[..CENTROIDS].to_vec(), vec![0; VECTORS]);
    for _ in 0..ITERATIONS {
        assign(&vectors, &centroids, &mut labels, variant);
        update(&mut centroids, &vectors, &labels);
    }
    labels.into_iter().map(|label| scramble(label as u64)).sum()
}
