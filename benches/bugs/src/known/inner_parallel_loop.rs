//! The parallel loop is the small inner one, over the centres that a point may belong to. The fix
//! makes the outer loop, over the points, the parallel one.

use rayon::prelude::*;

use crate::support::scramble;
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "inner_parallel_loop",
    source: Some("rayon#648"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::FineGrained],
    functions: &["nearest_centre", "classify"],
    advice: &["outer", "sequential", "serial", "larger", "coarser"],
    run,
};

const POINTS: u64 = 100_000;
const CENTRES: u64 = 128;
const DIMENSIONS: usize = 24;

type Point = [i64; DIMENSIONS];

fn point(seed: u64) -> Point {
    std::array::from_fn(|axis| (scramble(seed * 64 + axis as u64) % 1000) as i64)
}

fn distance(from: &Point, to: &Point) -> u64 {
    from.iter().zip(to).map(|(from, to)| from.abs_diff(*to).pow(2)).sum()
}

fn nearest_centre(point: &Point, centres: &[Point]) -> u64 {
    centres.par_iter().map(|centre| distance(point, centre)).min().unwrap()
}

fn classify(centres: &[Point]) -> u64 {
    (0..POINTS).map(|seed| nearest_centre(&point(seed), centres)).sum()
}

fn classify_by_point(centres: &[Point]) -> u64 {
    let nearest = |point| centres.iter().map(|centre| distance(&point, centre)).min().unwrap();
    (0..POINTS).into_par_iter().map(point).map(nearest).sum()
}

fn run(variant: Variant) -> u64 {
    let centres: Vec<Point> = (POINTS..POINTS + CENTRES).map(point).collect();
    match variant {
        Variant::Flawed => classify(&centres),
        Variant::Fixed => classify_by_point(&centres),
    }
}
