//! A parallel loop has a thread that checks for an interrupt between sleeps of 100 ms, and the loop
//! cannot return until that thread wakes. The fix wakes it when the workers are done.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;
use std::{iter, thread};

use crate::support::{Corpus, compressed_len, sum_over_threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "sleeping_watcher",
    source: Some("gitoxide#2877"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::InappropriateSync, Kind::SerialSection],
    functions: &["watch_for_interrupt", "verify_pack"],
    advice: &[
        "park",
        "unpark",
        "condvar",
        "condition variable",
        "wait_timeout",
        "recv_timeout",
        "notify",
        "wake",
        "signal",
        "shorter sleep",
        "sleep less",
    ],
    run,
};

const PACKS: usize = 10;
const PACK_OBJECTS: usize = 700;
const CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// A signal handler would set this. The flags here guard no data, so `Relaxed` is enough.
static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

fn watch_for_interrupt(should_stop: &AtomicBool, variant: Variant) {
    while !should_stop.load(Relaxed) {
        if IS_INTERRUPTED.load(Relaxed) {
            return should_stop.store(true, Relaxed);
        }
        match variant {
            Variant::Flawed => thread::sleep(CHECK_INTERVAL),
            Variant::Fixed => thread::park_timeout(CHECK_INTERVAL),
        }
    }
}

fn verify_pack(pack: usize, corpus: &Corpus, variant: Variant) -> u64 {
    let (should_stop, next) = (AtomicBool::new(false), AtomicUsize::new(0));
    thread::scope(|scope| {
        let watcher = scope.spawn(|| watch_for_interrupt(&should_stop, variant));
        let checksum = sum_over_threads(|_| {
            iter::repeat_with(|| next.fetch_add(1, Relaxed))
                .take_while(|&object| object < PACK_OBJECTS && !should_stop.load(Relaxed))
                .map(|object| compressed_len(corpus.block(pack + object)))
                .sum()
        });
        should_stop.store(true, Relaxed);
        if variant == Variant::Fixed {
            watcher.thread().unpark();
        }
        checksum
    })
}

fn run(variant: Variant) -> u64 {
    let corpus = Corpus::new();
    (0..PACKS).map(|pack| verify_pack(pack, &corpus, variant)).sum()
}
