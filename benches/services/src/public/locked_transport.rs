//! A test client keeps its transport in a mutex, and holds that until the response has come, so
//! parallel requests run one at a time. The fix removes the mutex.

use std::time::Duration;

use futures_util::future::join_all;
use pdbg::probe;
use tokio::sync::Mutex;
use tokio::time::sleep;

use crate::support::{compute, millis, runtime, timed};
use crate::{Program, Variant};

pub const PROGRAM: Program = Program {
    name: "locked_transport",
    source: Some("axum-test#79"),
    file: file!(),
    kinds: &["lock-contention", "inappropriate-sync"],
    functions: &["send", "round_trip"],
    run,
};

const ROUNDS: usize = 50;
const PARALLEL_REQUESTS: usize = 6;

#[probe]
async fn round_trip() {
    sleep(millis(3)).await;
    compute(50);
}

#[probe(request)]
async fn send(transport: &Mutex<()>, variant: Variant) {
    compute(30);
    let _guard = match variant {
        Variant::Flawed => Some(transport.lock().await),
        Variant::Fixed => None,
    };
    round_trip().await;
}

#[probe]
async fn run_tests(variant: Variant) -> Vec<Duration> {
    let (transport, mut latencies) = (Mutex::new(()), Vec::new());
    for _ in 0..ROUNDS {
        let requests = (0..PARALLEL_REQUESTS).map(|_| timed(send(&transport, variant)));
        latencies.extend(join_all(requests).await);
    }
    latencies
}

fn run(variant: Variant) -> Vec<Duration> {
    runtime().block_on(run_tests(variant))
}
