//! Batches of work with no requests: too few tasks for the workers, or far too many.

use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use pdbg::probe;
use tokio::task::{spawn_blocking, yield_now};

use crate::support::{compute, compute_nanos, runtime};
use crate::{Program, Variant};

pub const JOIN_ALL: Program = Program {
    name: "join_all",
    source: None,
    file: file!(),
    kinds: &["serial-section"],
    functions: &["resize_joined", "resize"],
    run: |variant| run(resize_joined(variant)),
};

pub const BUFFER_UNORDERED: Program = Program {
    name: "buffer_unordered",
    functions: &["resize_buffered", "resize"],
    run: |variant| run(resize_buffered(variant)),
    ..JOIN_ALL
};

pub const SPAWN_PER_ITEM: Program = Program {
    name: "spawn_per_item",
    kinds: &["fine-grained"],
    functions: &["parse_in_tasks", "parse"],
    run: |variant| run(parse_in_tasks(variant)),
    ..JOIN_ALL
};

pub const BLOCKING_PER_ITEM: Program = Program {
    name: "blocking_per_item",
    kinds: &["fine-grained"],
    functions: &["hash_on_blocking_pool"],
    run: |variant| run(hash_on_blocking_pool(variant)),
    ..JOIN_ALL
};

const IMAGES: usize = 400;
const MAX_IN_FLIGHT: usize = 16;
const LINES: usize = 1_500_000;
const KEYS: usize = 60_000;
const ITEMS_PER_CHUNK: usize = 1000;
const NANOS_PER_ITEM: u64 = 200;

#[probe]
async fn resize() {
    yield_now().await;
    compute(3000);
}

#[probe]
async fn resize_joined(variant: Variant) {
    let images = (0..IMAGES).map(|_| resize());
    match variant {
        Variant::Flawed => drop(join_all(images).await),
        Variant::Fixed => drop(join_all(images.map(tokio::spawn)).await),
    }
}

#[probe]
async fn resize_buffered(variant: Variant) {
    let images = stream::iter(0..IMAGES).map(|_| resize());
    match variant {
        Variant::Flawed => images.buffer_unordered(MAX_IN_FLIGHT).count().await,
        Variant::Fixed => images.map(tokio::spawn).buffer_unordered(MAX_IN_FLIGHT).count().await,
    };
}

fn items_per_task(variant: Variant) -> usize {
    if variant == Variant::Fixed { ITEMS_PER_CHUNK } else { 1 }
}

#[probe]
async fn parse(lines: usize) -> u64 {
    compute_nanos(lines as u64 * NANOS_PER_ITEM)
}

#[probe]
async fn parse_in_tasks(variant: Variant) {
    let lines = items_per_task(variant);
    let tasks = stream::iter(0..LINES / lines).map(|_| tokio::spawn(parse(lines)));
    tasks.buffered(MAX_IN_FLIGHT).count().await;
}

#[probe]
async fn hash_on_blocking_pool(variant: Variant) {
    let keys = items_per_task(variant);
    for _ in 0..KEYS / keys {
        spawn_blocking(move || compute_nanos(keys as u64 * NANOS_PER_ITEM)).await.unwrap();
    }
}

fn run(batch: impl Future<Output = ()> + Send + 'static) -> Vec<Duration> {
    let runtime = runtime();
    runtime.block_on(runtime.spawn(batch)).unwrap();
    Vec::new()
}
