//! A query engine spawns a task for each partition on the runtime of the HTTP server. Those tasks
//! take every worker, so other requests wait. The fix gives queries a runtime of their own.

use std::time::Duration;

use futures_util::future::join_all;
use pdbg::probe;
use tokio::runtime::Handle;
use tokio::task::yield_now;
use tokio::time::sleep;

use crate::support::{WORKERS, compute, millis, open_loop, runtime};
use crate::{Program, Variant};

pub const PROGRAM: Program = Program {
    name: "queries_on_server",
    source: Some("embucket-labs#233"),
    file: file!(),
    kinds: &["stalled-runtime"],
    functions: &["run_query", "scan_partition", "aggregate"],
    run,
};

const BATCHES_PER_PARTITION: usize = 3;

#[probe]
async fn aggregate() {
    compute(25_000);
}

#[probe]
async fn scan_partition() {
    for _ in 0..BATCHES_PER_PARTITION {
        aggregate().await;
        yield_now().await;
    }
}

#[probe]
async fn run_query(engine: &Handle) {
    join_all((0..WORKERS).map(|_| engine.spawn(scan_partition()))).await;
}

#[probe]
async fn analyst(engine: Handle) {
    loop {
        sleep(millis(150)).await;
        run_query(&engine).await;
    }
}

#[probe]
async fn read_catalog() {
    sleep(millis(2)).await;
}

#[probe(request)]
async fn list_tables() {
    read_catalog().await;
    compute(40);
}

fn run(variant: Variant) -> Vec<Duration> {
    let engine = (variant == Variant::Fixed).then(runtime);
    let server = runtime();
    server.spawn(analyst(engine.as_ref().unwrap_or(&server).handle().clone()));
    open_loop(&server, 800, |_| list_tables())
}
