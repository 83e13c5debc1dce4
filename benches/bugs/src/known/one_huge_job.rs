//! Workers with no job poll a queue between sleeps, as ripgrep's do, while one of them searches a
//! huge file. The fix splits that file. It has no tracker source.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use crate::support::{Corpus, sum_over_threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "one_huge_job",
    source: None,
    binary: "bug",
    file: file!(),
    kinds: &[Kind::LoadImbalance, Kind::SerialSection],
    functions: &["plan_jobs", "search_job"],
    advice: &["split", "smaller", "divide", "spread"],
    run,
};

const FILE_BLOCKS: [usize; 6] = [300, 120, 80_000, 500, 40, 260];
const MAX_JOB_BLOCKS: usize = 500;

struct JobQueue {
    waiting: Mutex<Vec<Range<usize>>>,
    /// Relaxed: it only ends the workers, whose results come through `join`.
    unfinished: AtomicUsize,
}

impl JobQueue {
    fn next(&self) -> Option<Range<usize>> {
        while self.unfinished.load(Relaxed) > 0 {
            if let Some(job) = self.waiting.lock().unwrap().pop() {
                return Some(job);
            }
            thread::sleep(Duration::from_millis(1));
        }
        None
    }
}

fn plan_jobs(variant: Variant) -> Vec<Range<usize>> {
    let split = |blocks: usize| {
        let step = if variant == Variant::Fixed { MAX_JOB_BLOCKS } else { blocks };
        (0..blocks).step_by(step).map(move |first| first..blocks.min(first + step))
    };
    FILE_BLOCKS.into_iter().flat_map(split).collect()
}

fn count_matches(block: &[u8], pattern: &[u8]) -> u64 {
    block.windows(pattern.len()).filter(|window| *window == pattern).count() as u64
}

fn search_job(blocks: Range<usize>, corpus: &Corpus) -> u64 {
    blocks.map(|block| count_matches(corpus.block(block), b"ing")).sum()
}

fn run_worker(queue: &JobQueue, corpus: &Corpus) -> u64 {
    let mut matches = 0;
    while let Some(job) = queue.next() {
        matches += search_job(job, corpus);
        queue.unfinished.fetch_sub(1, Relaxed);
    }
    matches
}

fn run(variant: Variant) -> u64 {
    let (jobs, corpus) = (plan_jobs(variant), Corpus::new());
    let queue = JobQueue { unfinished: jobs.len().into(), waiting: jobs.into() };
    sum_over_threads(|_| run_worker(&queue, &corpus))
}
