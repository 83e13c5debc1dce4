//! A load generator binds and submits every query in one loop, and spawns a task to await each
//! reply. That loop caps the throughput. The fix runs an independent stream of queries on each
//! worker, with no task for a query.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use pdbg::probe;
use tokio::sync::Semaphore;
use tokio::time::sleep;

use crate::support::{WORKERS, compute, millis, runtime, timed};
use crate::{Program, Variant};

pub const PROGRAM: Program = Program {
    name: "one_submitter",
    source: Some("latte#1"),
    file: file!(),
    kinds: &["serial-section", "fine-grained"],
    functions: &["submit_all", "bind"],
    run,
};

const QUERIES: usize = 60_000;
const MAX_IN_FLIGHT: usize = 1024;

#[probe]
async fn bind() {
    compute(20);
}

#[probe]
async fn await_reply() {
    sleep(millis(1)).await;
}

#[probe]
async fn submit_all() -> Vec<Duration> {
    let slots = Arc::new(Semaphore::new(MAX_IN_FLIGHT));
    let mut replies = Vec::new();
    for _ in 0..QUERIES {
        let slot = Arc::clone(&slots).acquire_owned().await.unwrap();
        bind().await;
        replies.push(tokio::spawn(timed(async move {
            await_reply().await;
            drop(slot);
        })));
    }
    stream::iter(replies).then(|reply| async { reply.await.unwrap() }).collect().await
}

#[probe]
async fn query_stream() -> Vec<Duration> {
    let query = |_| async {
        bind().await;
        timed(await_reply()).await
    };
    let queries = stream::iter(0..QUERIES / WORKERS).map(query);
    queries.buffer_unordered(MAX_IN_FLIGHT / WORKERS).collect().await
}

fn run(variant: Variant) -> Vec<Duration> {
    let runtime = runtime();
    match variant {
        Variant::Flawed => runtime.block_on(submit_all()),
        Variant::Fixed => {
            let streams = [(); WORKERS].map(|()| runtime.spawn(query_stream()));
            streams.into_iter().flat_map(|stream| runtime.block_on(stream).unwrap()).collect()
        }
    }
}
