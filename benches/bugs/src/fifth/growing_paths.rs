//! A walker builds each entry's path by pushing to a `PathBuf`, which reallocates, and the
//! allocator has one lock, as musl's does. The fix allocates less, with one buffer for each thread.
//! Here glibc is limited to one arena in both variants.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::support::{digest, scramble, sum_over_threads, threads, word};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "growing_paths",
    source: Some("fd#710"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::AllocatorContention],
    functions: &["push_components", "walk"],
    advice: &[
        "reuse",
        "with_capacity",
        "reserve",
        "preallocat",
        "pre-allocat",
        "fewer alloc",
        "allocate less",
        "buffer",
        "mimalloc",
        "jemalloc",
        "another allocator",
        "arena",
    ],
    run,
};

const ENTRIES: u64 = 1_000_000;
const DEPTH: u64 = 8;
const NAMES: u64 = 512;
const PATTERNS: usize = 8;

fn push_components(path: &mut PathBuf, entry: u64, names: &[String]) {
    for level in 0..DEPTH {
        path.push(&names[(scramble(entry * DEPTH + level) % NAMES) as usize]);
    }
}

fn walk(entries: impl Iterator<Item = u64>, names: &[String], variant: Variant) -> u64 {
    let mut path = PathBuf::new();
    let visit = |entry| {
        match variant {
            Variant::Flawed => path = PathBuf::new(),
            Variant::Fixed => path.clear(),
        }
        push_components(&mut path, entry, names);
        (0..PATTERNS).map(|skipped| digest(&path.as_os_str().as_bytes()[skipped..])).sum::<u64>()
    };
    entries.map(visit).sum()
}

fn run(variant: Variant) -> u64 {
    // SAFETY: no other thread is running yet.
    assert_eq!(unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) }, 1);
    let names: Vec<_> = (0..NAMES).map(|name| word(name, 5000)).collect();
    sum_over_threads(|me| walk((me as u64..ENTRIES).step_by(threads()), &names, variant))
}
