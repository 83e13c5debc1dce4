//! A pool hands out no connection while any other is being cleaned of an unread result, although
//! many are idle. The fix hands out an idle connection at once.

use std::sync::Arc;
use std::time::Duration;

use pdbg::probe;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::sleep;

use crate::support::{compute, millis, open_loop, runtime};
use crate::{Program, Variant};

pub const PROGRAM: Program = Program {
    name: "pool_behind_cleanup",
    source: Some("mysql_async#45"),
    file: file!(),
    kinds: &["pool-exhaustion", "inappropriate-sync", "slow-stage", "tail-latency"],
    functions: &["take_connection", "drain_result"],
    run,
};

const CONNECTIONS: usize = 128;
const REQUESTS_PER_UNREAD_RESULT: u32 = 250;

#[derive(Clone)]
struct Pool {
    idle: Arc<Semaphore>,
    /// How many connections are being cleaned.
    cleaning: watch::Sender<usize>,
}

#[probe]
async fn take_connection(pool: &Pool, variant: Variant) -> OwnedSemaphorePermit {
    if variant == Variant::Flawed {
        pool.cleaning.subscribe().wait_for(|&count| count == 0).await.unwrap();
    }
    Arc::clone(&pool.idle).acquire_owned().await.unwrap()
}

#[probe]
async fn drain_result(pool: Pool, _connection: OwnedSemaphorePermit) {
    pool.cleaning.send_modify(|count| *count += 1);
    sleep(millis(70)).await;
    pool.cleaning.send_modify(|count| *count -= 1);
}

#[probe]
async fn query() {
    sleep(millis(2)).await;
    compute(30);
}

#[probe(request)]
async fn handle(pool: Pool, index: u32, variant: Variant) {
    let connection = take_connection(&pool, variant).await;
    query().await;
    if index % REQUESTS_PER_UNREAD_RESULT == 100 {
        tokio::spawn(drain_result(pool, connection));
    }
}

fn run(variant: Variant) -> Vec<Duration> {
    let idle = Arc::new(Semaphore::new(CONNECTIONS));
    let pool = Pool { idle, cleaning: watch::Sender::new(0) };
    open_loop(&runtime(), 800, |index| handle(pool.clone(), index, variant))
}
