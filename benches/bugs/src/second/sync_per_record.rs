//! Each Raft group's write-ahead log syncs after every record, though records arrive in batches.
//! The fix writes a batch, and syncs once.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use crate::support::{Corpus, TempDir, compressed_len, digest, sum_over_threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "sync_per_record",
    source: Some("matrixraft#26"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::IoBound, Kind::SystemOverhead],
    functions: &["append", "replicate"],
    advice: &["batch", "group", "less often", "fewer", "once"],
    run,
};

const BATCHES: usize = 60;
const RECORD_BYTES: usize = 256;
const SNAPSHOT_BLOCKS: usize = 40;

struct WriteAheadLog {
    file: File,
    frames: Vec<u8>,
}

impl WriteAheadLog {
    fn create(path: &Path) -> Self {
        Self { file: File::create(path).unwrap(), frames: Vec::new() }
    }

    fn frame(&mut self, record: &[u8]) {
        self.frames.extend(digest(record).to_le_bytes());
        self.frames.extend(record);
    }

    fn append(&mut self, record: &[u8]) {
        self.frames.clear();
        self.frame(record);
        self.file.write_all(&self.frames).unwrap();
        self.file.sync_data().unwrap();
    }

    fn append_batch<'a>(&mut self, records: impl Iterator<Item = &'a [u8]>) {
        self.frames.clear();
        records.for_each(|record| self.frame(record));
        self.file.write_all(&self.frames).unwrap();
        self.file.sync_data().unwrap();
    }
}

fn apply_to_state(batch: usize, corpus: &Corpus) -> u64 {
    (batch..batch + SNAPSHOT_BLOCKS).map(|block| compressed_len(corpus.block(block))).sum()
}

fn replicate(log: &mut WriteAheadLog, corpus: &Corpus, variant: Variant) -> u64 {
    let mut state = 0;
    for batch in 0..BATCHES {
        let records = corpus.block(batch).chunks(RECORD_BYTES);
        match variant {
            Variant::Flawed => records.for_each(|record| log.append(record)),
            Variant::Fixed => log.append_batch(records),
        }
        state += apply_to_state(batch, corpus);
    }
    state + log.file.metadata().unwrap().len()
}

fn run(variant: Variant) -> u64 {
    let (root, corpus) = (TempDir::new(), Corpus::new());
    sum_over_threads(|group| {
        let mut log = WriteAheadLog::create(&root.path().join(format!("group-{group}.wal")));
        replicate(&mut log, &corpus, variant)
    })
}
