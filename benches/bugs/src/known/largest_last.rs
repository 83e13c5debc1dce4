//! A release's archives are recompressed under rayon, and the largest starts last. The fix has
//! threads take them from a list, largest first.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use crate::support::{Corpus, compressed_len, sum_over_threads, threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "largest_last",
    source: Some("promote-release#64"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::LoadImbalance],
    functions: &["recompress_all"],
    advice: &["largest", "longest", "biggest"],
    run,
};

const SMALL_ARCHIVES: usize = 60;
const SMALL_BLOCKS: usize = 200;

struct Archive {
    blocks: Range<usize>,
}

fn list_archives() -> Vec<Archive> {
    let small = (0..SMALL_ARCHIVES * (threads() - 1)).map(|first| first..first + SMALL_BLOCKS);
    let mut archives: Vec<_> = small.map(|blocks| Archive { blocks }).collect();
    archives.push(Archive { blocks: 0..SMALL_ARCHIVES * SMALL_BLOCKS });
    archives
}

fn recompress(archive: &Archive, corpus: &Corpus) -> u64 {
    archive.blocks.clone().map(|block| compressed_len(corpus.block(block))).sum()
}

fn recompress_all(archives: &[Archive], corpus: &Corpus) -> u64 {
    archives.par_iter().map(|archive| recompress(archive, corpus)).sum()
}

fn recompress_largest_first(mut archives: Vec<Archive>, corpus: &Corpus) -> u64 {
    archives.sort_by_key(|archive| Reverse(archive.blocks.len()));
    // Relaxed: it only hands out indices.
    let next = AtomicUsize::new(0);
    sum_over_threads(|_| {
        let mine = std::iter::from_fn(|| archives.get(next.fetch_add(1, Relaxed)));
        mine.map(|archive| recompress(archive, corpus)).sum()
    })
}

fn run(variant: Variant) -> u64 {
    let (archives, corpus) = (list_archives(), Corpus::new());
    match variant {
        Variant::Flawed => recompress_all(&archives, &corpus),
        Variant::Fixed => recompress_largest_first(archives, &corpus),
    }
}
