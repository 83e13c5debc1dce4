//! Workers extract calls from reads, and one collector compresses all that they produce. The fix
//! compresses the collector's blocks in parallel.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use rayon::prelude::*;

use crate::support::{BLOCK_BYTES, Corpus, compressed_len, threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "compressing_collector",
    source: Some("Bismark#888"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::SlowStage, Kind::SerialSection],
    functions: &["collect_output", "write_compressed"],
    advice: &[
        "parallel",
        "more threads",
        "twice the threads",
        "several threads",
        "spread",
        "split",
    ],
    run,
};

const BATCHES: usize = 1000;
const BATCH_BLOCKS: usize = 16;
const QUEUED_BATCHES: usize = 8;

fn extract_calls(batch: usize, corpus: &Corpus) -> Vec<u8> {
    let mut calls = Vec::with_capacity(BATCH_BLOCKS * BLOCK_BYTES);
    for block in batch..batch + BATCH_BLOCKS {
        calls.extend(corpus.block(block).iter().map(u8::to_ascii_uppercase));
    }
    calls
}

fn run_extractor(me: usize, corpus: &Corpus, output: SyncSender<Vec<u8>>) {
    for batch in (me..BATCHES).step_by(threads()) {
        output.send(extract_calls(batch, corpus)).unwrap();
    }
}

fn write_compressed(calls: &[u8]) -> u64 {
    calls.chunks(BLOCK_BYTES).map(compressed_len).sum()
}

fn collect_output(batches: Receiver<Vec<u8>>, variant: Variant) -> u64 {
    match variant {
        Variant::Flawed => batches.into_iter().map(|calls| write_compressed(&calls)).sum(),
        Variant::Fixed => {
            batches.into_iter().par_bridge().map(|calls| write_compressed(&calls)).sum()
        }
    }
}

fn run(variant: Variant) -> u64 {
    let corpus = &Corpus::new();
    let (sender, receiver) = sync_channel(QUEUED_BATCHES);
    thread::scope(|scope| {
        for (me, output) in vec![sender; threads()].into_iter().enumerate() {
            scope.spawn(move || run_extractor(me, corpus, output));
        }
        collect_output(receiver, variant)
    })
}
