//! A progress bar takes its lock for each item of a fast parallel loop. The fix counts on each
//! thread, and tells the bar of many items at a time.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use crate::support::{Corpus, digest};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "progress_bar",
    source: Some("indicatif#170"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::LockContention, Kind::InappropriateSync, Kind::TrueSharing],
    functions: &["inc", "hash_all"],
    advice: &[
        "batch",
        "chunk",
        "less often",
        "local",
        "each thread",
        "per thread",
        "per-thread",
        "thread-local",
        "thread_local",
    ],
    run,
};

const ITEMS: usize = 7_500_000;
const ITEMS_PER_UPDATE: usize = 5000;
const REDRAW_PERIOD: Duration = Duration::from_millis(60);

struct ProgressBar(Mutex<BarState>);

struct BarState {
    position: usize,
    drawn_at: Instant,
    line: String,
}

impl BarState {
    fn draw_if_due(&mut self) {
        if self.drawn_at.elapsed() >= REDRAW_PERIOD {
            self.line = format!("[{:40}]", "#".repeat(40 * self.position / ITEMS));
            self.drawn_at = Instant::now();
        }
    }
}

impl ProgressBar {
    fn inc(&self, items: usize) {
        let mut state = self.0.lock().unwrap();
        state.position += items;
        state.draw_if_due();
    }
}

fn hash_entry(entries: &[&str], index: usize) -> u64 {
    digest(entries[index % entries.len()].as_bytes())
}

fn hash_all(entries: &[&str], bar: &ProgressBar) -> u64 {
    (0..ITEMS).into_par_iter().map(|index| hash_entry(entries, index)).inspect(|_| bar.inc(1)).sum()
}

fn hash_in_runs(entries: &[&str], bar: &ProgressBar) -> u64 {
    let hash_run = |first| -> u64 {
        (first..first + ITEMS_PER_UPDATE).map(|index| hash_entry(entries, index)).sum()
    };
    let firsts = (0..ITEMS).into_par_iter().step_by(ITEMS_PER_UPDATE);
    firsts.map(hash_run).inspect(|_| bar.inc(ITEMS_PER_UPDATE)).sum()
}

fn run(variant: Variant) -> u64 {
    let corpus = Corpus::new();
    let state = BarState { position: 0, drawn_at: Instant::now(), line: String::new() };
    let bar = ProgressBar(state.into());
    let hashes = match variant {
        Variant::Flawed => hash_all(&corpus.lines(), &bar),
        Variant::Fixed => hash_in_runs(&corpus.lines(), &bar),
    };
    hashes + bar.0.into_inner().unwrap().position as u64
}
