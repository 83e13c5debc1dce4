//! A commit log's lock is held while a sealed segment is compressed, which stops the writer. The
//! fix releases the lock before it compresses.

use std::sync::RwLock;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::{mem, thread};

use crate::support::{BLOCK_BYTES, Corpus, compressed_len, digest};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "compress_under_lock",
    source: Some("SpacetimeDB#4981"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::LockContention],
    functions: &["compress_segment"],
    advice: &["outside", "out of the lock", "drop the guard", "release", "shorter", "unlock"],
    run,
};

const SEGMENTS: usize = 150;
const SEGMENT_COMMITS: usize = 64;
const COMMIT_READS: usize = 3;

#[derive(Default)]
struct Segments {
    head: Vec<u8>,
    sealed: Vec<Option<Vec<u8>>>,
}

#[derive(Default)]
struct CommitLog(RwLock<Segments>);

fn compress(segment: &[u8]) -> u64 {
    segment.chunks(BLOCK_BYTES).map(compressed_len).sum()
}

impl CommitLog {
    fn append(&self, commit: &[u8]) {
        self.0.write().unwrap().head.extend_from_slice(commit);
    }

    fn seal(&self) -> usize {
        let mut segments = self.0.write().unwrap();
        let full =
            mem::replace(&mut segments.head, Vec::with_capacity(SEGMENT_COMMITS * BLOCK_BYTES));
        segments.sealed.push(Some(full));
        segments.sealed.len() - 1
    }

    fn compress_segment(&self, index: usize, variant: Variant) -> u64 {
        let mut segments = self.0.write().unwrap();
        let segment = segments.sealed[index].take().unwrap();
        if variant == Variant::Fixed {
            drop(segments);
        }
        compress(&segment)
    }
}

fn execute_transaction(number: usize, corpus: &Corpus) -> u64 {
    (number..number + COMMIT_READS).map(|block| digest(corpus.block(block))).sum()
}

fn run_writer(log: &CommitLog, corpus: &Corpus, sealed: Sender<usize>) -> u64 {
    let mut checksum = 0;
    for number in 1..=SEGMENTS * SEGMENT_COMMITS {
        checksum += execute_transaction(number, corpus);
        log.append(corpus.block(number));
        if number % SEGMENT_COMMITS == 0 {
            sealed.send(log.seal()).unwrap();
        }
    }
    checksum
}

fn run_archiver(log: &CommitLog, sealed: Receiver<usize>, variant: Variant) -> u64 {
    sealed.into_iter().map(|index| log.compress_segment(index, variant)).sum()
}

fn run(variant: Variant) -> u64 {
    let (log, corpus) = (CommitLog::default(), Corpus::new());
    let (sender, receiver) = channel();
    thread::scope(|scope| {
        let archiver = scope.spawn(|| run_archiver(&log, receiver, variant));
        run_writer(&log, &corpus, sender) + archiver.join().unwrap()
    })
}
