//! A scheduler's jobs call SQLite on the runtime's workers. While another writer has the database,
//! each call sleeps in SQLite's busy handler, and the chat streams on the same runtime stall. The
//! fix moves the calls to the blocking pool.

use std::thread;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use pdbg::probe;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::support::{compute, millis, open_loop, runtime};
use crate::{Program, Variant};

pub const PROGRAM: Program = Program {
    name: "blocking_database",
    source: Some("agento#366"),
    file: file!(),
    kinds: &["inappropriate-sync", "stalled-runtime"],
    functions: &["execute_job", "write_history"],
    run,
};

const CONCURRENT_JOBS: usize = 3;

/// The other writer keeps the database until `free_at`.
fn write_history(free_at: Instant) {
    while Instant::now() < free_at {
        thread::sleep(millis(5));
    }
    compute(200);
}

#[probe]
async fn execute_job(free_at: Instant, variant: Variant) {
    match variant {
        Variant::Flawed => write_history(free_at),
        Variant::Fixed => spawn_blocking(move || write_history(free_at)).await.unwrap(),
    }
}

#[probe]
async fn schedule(variant: Variant) {
    loop {
        sleep(millis(200)).await;
        let free_at = Instant::now() + millis(60);
        join_all((0..CONCURRENT_JOBS).map(|_| tokio::spawn(execute_job(free_at, variant)))).await;
    }
}

#[probe]
async fn next_token() {
    sleep(millis(1)).await;
}

#[probe(request)]
async fn stream_chat() {
    for _ in 0..3 {
        next_token().await;
        compute(20);
    }
}

fn run(variant: Variant) -> Vec<Duration> {
    let runtime = runtime();
    runtime.spawn(schedule(variant));
    open_loop(&runtime, 800, |_| stream_chat())
}
