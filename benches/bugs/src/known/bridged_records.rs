//! `par_bridge` locks a reader of sequences for each record, and a record is cheap to judge. The
//! fix reads a chunk at a time, and runs over each in parallel.

use std::mem;

use rayon::prelude::*;

use crate::support::Corpus;
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "bridged_records",
    source: Some("chopper#65"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::FineGrained, Kind::LockContention],
    functions: &["filter_reads"],
    advice: &["batch", "chunk"],
    run,
};

const READS: usize = 24_000_000;
const CHUNK_READS: usize = 50_000;
const MIN_QUALITY: u64 = 100;

fn read_records<'a>(lines: &'a [&str]) -> impl Iterator<Item = &'a [u8]> + Send {
    lines.iter().cycle().take(READS).map(|line| line.as_bytes())
}

fn mean_quality(read: &[u8]) -> u64 {
    read.iter().map(|&score| u64::from(score)).sum::<u64>() / read.len().max(1) as u64
}

fn judge(read: &[u8]) -> u64 {
    if mean_quality(read) >= MIN_QUALITY { read.len() as u64 } else { 0 }
}

fn filter_reads(lines: &[&str]) -> u64 {
    read_records(lines).par_bridge().map(judge).sum()
}

fn filter_chunks(lines: &[&str]) -> u64 {
    let (mut records, mut kept) = (read_records(lines), 0);
    let (mut chunk, mut next) = (Vec::new(), Vec::new());
    loop {
        let read_ahead = || next.extend(records.by_ref().take(CHUNK_READS));
        kept += rayon::join(read_ahead, || chunk.par_drain(..).map(judge).sum::<u64>()).1;
        if next.is_empty() {
            return kept;
        }
        mem::swap(&mut chunk, &mut next);
    }
}

fn run(variant: Variant) -> u64 {
    let corpus = Corpus::new();
    match variant {
        Variant::Flawed => filter_reads(&corpus.lines()),
        Variant::Fixed => filter_chunks(&corpus.lines()),
    }
}
