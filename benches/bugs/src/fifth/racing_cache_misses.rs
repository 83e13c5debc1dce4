//! Queries that run side by side share a cached subplan. Each finds the cache empty, and so each
//! evaluates the subplan. The fix has a cell for each subplan, which is initialised once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use rayon::prelude::*;

use crate::support::{Corpus, compressed_len, scramble, sum_over_threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "racing_cache_misses",
    source: Some("polars#8103"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::ExtraWork],
    functions: &["cached_frame", "evaluate_subplan"],
    advice: &[
        "once",
        "duplicat",
        "redundant",
        "repeat",
        "share",
        "single flight",
        "single-flight",
        "get_or_init",
        "lazylock",
    ],
    run,
};

const SUBPLANS: usize = 10;
const SUBPLAN_BLOCKS: usize = 1400;
const QUERY_PASSES: u64 = 1000;

type Frame = Arc<Vec<u64>>;

#[derive(Default)]
struct Cache {
    frames: Mutex<HashMap<usize, Frame>>,
    cells: Mutex<HashMap<usize, Arc<OnceLock<Frame>>>>,
}

fn evaluate_subplan(subplan: usize, table: &Corpus) -> Frame {
    let scan = |block| compressed_len(table.block(subplan + block));
    Arc::new((0..SUBPLAN_BLOCKS).into_par_iter().map(scan).collect())
}

fn cached_frame(cache: &Cache, subplan: usize, table: &Corpus, variant: Variant) -> Frame {
    if variant == Variant::Fixed {
        let cell = Arc::clone(cache.cells.lock().unwrap().entry(subplan).or_default());
        return Arc::clone(cell.get_or_init(|| evaluate_subplan(subplan, table)));
    }
    if let Some(frame) = cache.frames.lock().unwrap().get(&subplan) {
        return Arc::clone(frame);
    }
    let frame = evaluate_subplan(subplan, table);
    cache.frames.lock().unwrap().insert(subplan, Arc::clone(&frame));
    frame
}

fn aggregate(frame: &[u64], query: u64) -> u64 {
    let pass = |pass| frame.iter().map(|row| scramble(row + pass + query)).sum::<u64>();
    (0..QUERY_PASSES).map(pass).sum()
}

fn run(variant: Variant) -> u64 {
    let (table, cache) = (Corpus::new(), Cache::default());
    let collect_all = |subplan| {
        sum_over_threads(|query| {
            aggregate(&cached_frame(&cache, subplan, &table, variant), query as u64)
        })
    };
    (0..SUBPLANS).map(collect_all).fold(0, u64::wrapping_add)
}
