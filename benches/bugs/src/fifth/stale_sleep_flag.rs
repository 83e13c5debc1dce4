//! A shard does not clear the flag that says it is asleep, so its neighbour writes to its eventfd
//! after every task, though it is running. The fix clears the flag.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::support::{Corpus, digest, sum_over_threads, threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "stale_sleep_flag",
    source: Some("glommio#457"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::SystemOverhead, Kind::UnnecessarySync, Kind::FineGrained],
    functions: &["wake", "sleep_until", "run_shard"],
    advice: &[
        "only when",
        "only if",
        "asleep",
        "sleeping",
        "flag",
        "skip",
        "batch",
        "coalesc",
        "less often",
        "fewer",
    ],
    run,
};

const TASKS_PER_SHARD: usize = 1_200_000;
const TASK_BYTES: usize = 200;

/// The flag and the count are `SeqCst`, so that a waker or the sleeper sees the other's store.
#[repr(align(128))]
struct Shard {
    is_asleep: AtomicBool,
    finished_peers: AtomicUsize,
    event: File,
}

impl Shard {
    /// A shard starts out asleep.
    fn new() -> Self {
        // SAFETY: the call takes no pointer.
        let descriptor = unsafe { libc::eventfd(0, libc::EFD_CLOEXEC) };
        assert!(descriptor >= 0);
        // SAFETY: the descriptor is open, and has no other owner.
        let event = unsafe { File::from_raw_fd(descriptor) };
        Self { is_asleep: AtomicBool::new(true), finished_peers: AtomicUsize::new(0), event }
    }

    fn wake(&self) {
        if self.is_asleep.load(SeqCst) {
            (&self.event).write_all(&1_u64.to_ne_bytes()).unwrap();
        }
    }

    fn sleep_until(&self, is_ready: impl Fn() -> bool, variant: Variant) {
        self.is_asleep.store(true, SeqCst);
        while !is_ready() {
            (&self.event).read_exact(&mut [0; size_of::<u64>()]).unwrap();
        }
        if variant == Variant::Fixed {
            self.is_asleep.store(false, SeqCst);
        }
    }
}

fn run_shard(own: &Shard, next: &Shard, input: &Corpus, variant: Variant) -> u64 {
    own.sleep_until(|| true, variant);
    let mut checksum = 0;
    for task in 0..TASKS_PER_SHARD {
        checksum += digest(&input.block(task)[task % 1000..][..TASK_BYTES]);
        next.wake();
    }
    next.finished_peers.fetch_add(1, SeqCst);
    next.wake();
    own.sleep_until(|| own.finished_peers.load(SeqCst) > 0, variant);
    checksum
}

fn run(variant: Variant) -> u64 {
    let input = Corpus::new();
    let shards: Vec<_> = (0..threads()).map(|_| Shard::new()).collect();
    sum_over_threads(|me| run_shard(&shards[me], &shards[(me + 1) % shards.len()], &input, variant))
}
