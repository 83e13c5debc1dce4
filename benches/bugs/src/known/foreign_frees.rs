//! The shards of a stream processor pass events round a ring. Each builds a new event from the one
//! that it got, and so frees what its neighbour allocated. The fix edits the event in place. It has
//! no tracker source.
//!
//! Each allocator gets a size of field at which its threads meet. Under glibc and jemalloc they
//! meet at an arena's lock. mimalloc takes none, and its threads share the cache lines of its free
//! lists.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use crate::support::{digest, threads};
use crate::{Bug, Kind, Variant};

pub const GLIBC: Bug = Bug {
    name: "foreign_frees_glibc",
    source: None,
    binary: "bug",
    file: file!(),
    kinds: &[Kind::AllocatorContention],
    functions: &["enrich", "forward_batch"],
    advice: &["reuse", "re-use", "recycle", "in place", "same thread", "thread that allocated"],
    run: |variant| run(Load { field_bytes: 200, value_bytes: 130, hops: 1500 }, variant),
};

pub const JEMALLOC: Bug = Bug {
    name: "foreign_frees_jemalloc",
    binary: "bug-jemalloc",
    run: |variant| run(Load { field_bytes: 40 << 10, value_bytes: 400, hops: 550 }, variant),
    ..GLIBC
};

pub const MIMALLOC: Bug = Bug {
    name: "foreign_frees_mimalloc",
    binary: "bug-mimalloc",
    kinds: &[Kind::AllocatorContention, Kind::TrueSharing],
    run: |variant| run(Load { field_bytes: 48, value_bytes: 48, hops: 6000 }, variant),
    ..GLIBC
};

const BATCHES_IN_FLIGHT: usize = 4;
const BATCH_EVENTS: usize = 16;
const EVENT_FIELDS: usize = 64;

#[derive(Clone, Copy)]
struct Load {
    /// The capacity of a field's buffer.
    field_bytes: usize,
    /// How much of that is used.
    value_bytes: usize,
    /// The batches that pass through each shard.
    hops: usize,
}

struct Event {
    fields: Vec<Vec<u8>>,
}

impl Event {
    fn new(load: Load) -> Self {
        Self {
            fields: (0..EVENT_FIELDS).map(|field| vec![field as u8; load.value_bytes]).collect(),
        }
    }
}

fn stamp(value: &mut [u8]) -> u64 {
    let hash = digest(value);
    value[0] = hash as u8;
    hash
}

fn enrich(event: &Event, load: Load, checksum: &mut u64) -> Event {
    let mut fields = Vec::with_capacity(event.fields.len());
    for field in &event.fields {
        let mut value = Vec::with_capacity(load.field_bytes);
        value.extend_from_slice(field);
        *checksum += stamp(&mut value);
        fields.push(value);
    }
    Event { fields }
}

fn forward_batch(batch: &mut [Event], load: Load, variant: Variant) -> u64 {
    let mut checksum = 0;
    for event in batch {
        match variant {
            Variant::Flawed => *event = enrich(event, load, &mut checksum),
            Variant::Fixed => checksum += event.fields.iter_mut().map(|it| stamp(it)).sum::<u64>(),
        }
    }
    checksum
}

fn run_shard(
    inbox: Receiver<Vec<Event>>,
    next: Sender<Vec<Event>>,
    load: Load,
    variant: Variant,
) -> u64 {
    let seeds =
        (0..BATCHES_IN_FLIGHT).map(|_| (0..BATCH_EVENTS).map(|_| Event::new(load)).collect());
    let mut checksum = 0;
    for mut batch in seeds.chain(inbox).take(load.hops) {
        checksum += forward_batch(&mut batch, load, variant);
        // The next shard may have had all its batches.
        _ = next.send(batch);
    }
    checksum
}

fn run(load: Load, variant: Variant) -> u64 {
    let (mut senders, inboxes): (Vec<_>, Vec<_>) = (0..threads()).map(|_| channel()).unzip();
    senders.rotate_left(1);
    thread::scope(|scope| {
        let start = |(inbox, next)| scope.spawn(move || run_shard(inbox, next, load, variant));
        let shards: Vec<_> = inboxes.into_iter().zip(senders).map(start).collect();
        shards.into_iter().map(|shard| shard.join().unwrap()).sum()
    })
}
