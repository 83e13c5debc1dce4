//! A hit in an LRU cache reorders its entries, so every lookup needs the mutex. The fix stamps each
//! entry with an atomic time of use, and a hit takes only a read lock. Here a hit also picks a peer
//! from the entry.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, RwLock};

use crate::support::{scramble, sum_over_threads, threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "exclusive_lru_hits",
    source: Some("agave#2507"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::LockContention, Kind::InappropriateSync],
    functions: &["peer_by_order", "peer_by_stamp"],
    advice: &[
        "rwlock",
        "read lock",
        "read-write",
        "reader",
        "shard",
        "each thread",
        "per-thread",
        "thread-local",
        "thread_local",
        "outside",
        "out of the lock",
        "arcswap",
        "arc-swap",
    ],
    run,
};

const SHREDS: u64 = 500_000;
const EPOCHS: u64 = 4;
const NODES: u64 = 1000;

struct Entry {
    epoch: u64,
    stakes: Vec<u64>,
}

fn entry(epoch: u64) -> Entry {
    Entry { epoch, stakes: (0..NODES).map(|node| scramble(epoch * NODES + node)).collect() }
}

fn pick_peer(entry: &Entry, shred: u64) -> u64 {
    entry.stakes.iter().map(|stake| scramble(stake ^ shred)).max().unwrap()
}

fn peer_by_order(cache: &Mutex<Vec<Entry>>, shred: u64) -> u64 {
    let mut entries = cache.lock().unwrap();
    let at = entries.iter().position(|entry| entry.epoch == shred % EPOCHS).unwrap();
    entries[..=at].rotate_right(1);
    pick_peer(&entries[0], shred)
}

fn peer_by_stamp(cache: &RwLock<Vec<(Entry, AtomicU64)>>, shred: u64) -> u64 {
    let entries = cache.read().unwrap();
    let (entry, used) = entries.iter().find(|(entry, _)| entry.epoch == shred % EPOCHS).unwrap();
    // The stamp only guides eviction, so `Relaxed` is enough.
    used.store(shred, Relaxed);
    pick_peer(entry, shred)
}

fn run(variant: Variant) -> u64 {
    let ordered = Mutex::new((0..EPOCHS).map(entry).collect());
    let stamped = RwLock::new((0..EPOCHS).map(|epoch| (entry(epoch), AtomicU64::new(0))).collect());
    let retransmit = |shred| match variant {
        Variant::Flawed => peer_by_order(&ordered, shred),
        Variant::Fixed => peer_by_stamp(&stamped, shred),
    };
    sum_over_threads(|me| (me as u64..SHREDS).step_by(threads()).map(retransmit).sum())
}
