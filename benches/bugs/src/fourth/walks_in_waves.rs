//! A linter starts one walk for each core, and joins them all before it starts more, so each wave
//! lasts as long as its largest walk. The fix has threads take the next walk when they are free.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{iter, thread};

use crate::support::{Corpus, compressed_len, scramble, sum_over_threads, threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "walks_in_waves",
    source: Some("mado#442"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::LoadImbalance],
    functions: &["lint_in_waves", "lint_package", "run"],
    advice: &[
        "queue",
        "steal",
        "work-stealing",
        "dynamic",
        "claim",
        "rayon",
        "par_iter",
        "pool",
        "counter",
        "as they finish",
        "on demand",
        "smaller",
        "split",
    ],
    run,
};

const PACKAGES: u64 = 160;
const SMALL_PACKAGE_FILES: usize = 20;
const LARGE_PACKAGE_FILES: usize = 700;

fn lint_package(files: usize, corpus: &Corpus) -> u64 {
    (0..files).map(|file| compressed_len(corpus.block(file))).sum()
}

fn lint_in_waves(packages: &[usize], corpus: &Corpus) -> u64 {
    let lint_wave = |wave: &[usize]| {
        thread::scope(|scope| {
            let start = |&files| scope.spawn(move || lint_package(files, corpus));
            let walks: Vec<_> = wave.iter().map(start).collect();
            walks.into_iter().map(|walk| walk.join().unwrap()).sum::<u64>()
        })
    };
    packages.chunks(threads()).map(lint_wave).sum()
}

fn lint_from_queue(packages: &[usize], corpus: &Corpus) -> u64 {
    let next = AtomicUsize::new(0);
    sum_over_threads(|_| {
        let claimed = iter::from_fn(|| packages.get(next.fetch_add(1, Relaxed)));
        claimed.map(|&files| lint_package(files, corpus)).sum()
    })
}

fn run(variant: Variant) -> u64 {
    let files = |package| match scramble(package) % 5 {
        0 => LARGE_PACKAGE_FILES,
        _ => SMALL_PACKAGE_FILES,
    };
    let packages: Vec<usize> = (0..PACKAGES).map(files).collect();
    match variant {
        Variant::Flawed => lint_in_waves(&packages, &Corpus::new()),
        Variant::Fixed => lint_from_queue(&packages, &Corpus::new()),
    }
}
