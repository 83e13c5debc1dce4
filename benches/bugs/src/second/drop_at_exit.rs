//! A tool that finds distinct lines frees its sets, line by line, just before it exits. The fix
//! leaks them.

use std::collections::HashSet;
use std::mem;

use rayon::prelude::*;

use crate::support::{scramble, threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "drop_at_exit",
    source: Some("huniq#17"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::SerialSection],
    functions: &["finish"],
    advice: &["forget", "leak", "skip", "exit"],
    run,
};

const LINES: u64 = 3_200_000;

type Seen = HashSet<Box<[u8]>>;

fn read_line(shard: u64, number: u64) -> Box<[u8]> {
    format!("GET /shard/{shard}/item/{:x}", scramble(number) % (8 * LINES)).into_bytes().into()
}

fn distinct_lines(shard: u64, lines: u64) -> Seen {
    let mut seen = Seen::with_capacity(lines as usize);
    seen.extend((0..lines).map(|number| read_line(shard, number)));
    seen
}

fn finish(shards: Vec<Seen>, variant: Variant) -> u64 {
    let distinct = shards.iter().map(|seen| seen.len() as u64).sum();
    match variant {
        Variant::Flawed => drop(shards),
        Variant::Fixed => mem::forget(shards),
    }
    distinct
}

fn run(variant: Variant) -> u64 {
    let count = threads() as u64;
    let shards = (0..count).into_par_iter().map(|shard| distinct_lines(shard, LINES / count));
    finish(shards.collect(), variant)
}
