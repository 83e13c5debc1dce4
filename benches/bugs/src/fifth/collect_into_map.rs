//! A parallel `collect` into a `HashMap` makes the pairs in parallel, and then inserts them all on
//! one thread. The fix has each thread insert the keys of one part of the table.

use std::collections::HashMap;

use rayon::prelude::*;

use crate::support::{scramble, threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "collect_into_map",
    source: Some("rayon-hash#19"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::SerialSection],
    functions: &["build_index"],
    advice: &[
        "parallel",
        "shard",
        "partition",
        "dashmap",
        "concurrent",
        "spread",
        "each thread",
        "per-thread",
    ],
    run,
};

const INDEXES: u64 = 80;
const ROWS: u64 = 300_000;
const PROBES: u64 = 1000;

fn pair(index: u64, row: u64) -> (u64, u64) {
    (scramble(index * ROWS + row) << 20 | row, row)
}

fn part_of(key: u64, parts: usize) -> usize {
    (((key >> 20) * parts as u64) >> 32) as usize
}

fn build_index(index: u64, parts: usize, variant: Variant) -> Vec<HashMap<u64, u64>> {
    let pairs = (0..ROWS as usize).into_par_iter().map(|row| pair(index, row as u64));
    if variant == Variant::Flawed {
        return vec![pairs.collect()];
    }
    let split = |mut split: Vec<Vec<_>>, pair: (u64, u64)| {
        split[part_of(pair.0, parts)].push(pair);
        split
    };
    let pieces: Vec<_> = pairs.fold(|| vec![Vec::new(); parts], split).collect();
    let fill = |part: usize| {
        let mut map = HashMap::with_capacity(pieces.iter().map(|piece| piece[part].len()).sum());
        map.extend(pieces.iter().flat_map(|piece| &piece[part]).copied());
        map
    };
    (0..parts).into_par_iter().map(fill).collect()
}

fn run(variant: Variant) -> u64 {
    let parts = threads();
    let join = |index| {
        let maps = build_index(index, parts, variant);
        let keys = (0..PROBES).map(|probe| pair(index, scramble(probe) % ROWS).0);
        keys.map(|key| maps[part_of(key, maps.len())][&key]).sum::<u64>()
    };
    (0..INDEXES).map(join).sum()
}
