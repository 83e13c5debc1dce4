//! A block store opens, measures and closes an immutable file for each request that it serves. The
//! fix keeps the files open.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::support::{Corpus, TempDir, digest, scramble, sum_over_threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "open_per_request",
    source: Some("talon#460"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::SystemOverhead, Kind::IoBound],
    functions: &["open_block", "serve"],
    advice: &["cache", "reuse", "keep", "once", "reopen", "hoist"],
    run,
};

const BLOCKS: usize = 16;
const REQUESTS: u64 = 150_000;
const RANGE_BYTES: usize = 512;

struct OpenBlock {
    file: File,
    len: u64,
}

struct Block {
    path: PathBuf,
    opened: OnceLock<OpenBlock>,
}

fn open_block(block: &Block) -> OpenBlock {
    let file = File::open(&block.path).unwrap();
    OpenBlock { len: file.metadata().unwrap().len(), file }
}

fn serve(block: &Block, position: u64, variant: Variant) -> u64 {
    let open = match variant {
        Variant::Flawed => &open_block(block),
        Variant::Fixed => block.opened.get_or_init(|| open_block(block)),
    };
    let mut range = [0; RANGE_BYTES];
    open.file.read_exact_at(&mut range, position % (open.len - RANGE_BYTES as u64)).unwrap();
    digest(&range)
}

fn run(variant: Variant) -> u64 {
    let (root, corpus) = (TempDir::new(), Corpus::new());
    let store = |index| {
        let path = root.path().join(format!("{index}.blk"));
        fs::write(&path, corpus.block(index)).unwrap();
        Block { path, opened: OnceLock::new() }
    };
    let blocks: Vec<Block> = (0..BLOCKS).map(store).collect();
    sum_over_threads(|worker| {
        let requests = (0..REQUESTS).map(|request| scramble(worker as u64 * REQUESTS + request));
        requests.map(|key| serve(&blocks[key as usize % BLOCKS], key >> 8, variant)).sum()
    })
}
