//! A driver opens at most two connections at a time, so a burst of writes on a cold pool queues for
//! handshakes, and its latency grows along the queue. The fix, as the maintainer advised, warms the
//! pool before the burst.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use pdbg::probe;
use tokio::sync::Semaphore;
use tokio::time::sleep;

use crate::support::{compute, millis, runtime, timed};
use crate::{Program, Variant};

pub const PROGRAM: Program = Program {
    name: "capped_connecting",
    source: Some("mongo-rust-driver#913"),
    file: file!(),
    kinds: &["pool-exhaustion"],
    functions: &["burst", "connect", "handshake"],
    run,
};

const BURSTS: usize = 6;
const WRITES_PER_BURST: usize = 60;
const MAX_CONNECTING: usize = 2;

struct Pool {
    /// A permit for each idle connection.
    idle: Semaphore,
    connecting: Semaphore,
}

#[probe]
async fn handshake() {
    sleep(millis(12)).await;
}

#[probe]
async fn connect(pool: &Pool) {
    let _turn = pool.connecting.acquire().await.unwrap();
    match pool.idle.try_acquire() {
        Ok(returned_meanwhile) => returned_meanwhile.forget(),
        Err(_) => handshake().await,
    }
}

#[probe]
async fn execute() {
    compute(30);
    sleep(millis(25)).await;
}

#[probe(request)]
async fn insert(pool: Arc<Pool>) {
    match pool.idle.try_acquire() {
        Ok(connection) => connection.forget(),
        Err(_) => connect(&pool).await,
    }
    execute().await;
    pool.idle.add_permits(1);
}

#[probe]
async fn burst(variant: Variant) -> Vec<Duration> {
    let pool = Pool { idle: Semaphore::new(0), connecting: Semaphore::new(MAX_CONNECTING) };
    if variant == Variant::Fixed {
        // A client warms its pool once, long before a burst, so the handshakes are left out.
        pool.idle.add_permits(WRITES_PER_BURST);
    }
    let pool = Arc::new(pool);
    let writes = (0..WRITES_PER_BURST).map(|_| tokio::spawn(timed(insert(Arc::clone(&pool)))));
    join_all(writes).await.into_iter().map(Result::unwrap).collect()
}

fn run(variant: Variant) -> Vec<Duration> {
    let runtime = runtime();
    (0..BURSTS).flat_map(|_| runtime.block_on(burst(variant))).collect()
}
