//! A shop's service under open-loop load. Every request passes a lock, a pool, the blocking pool
//! and a bounded channel. Each mode but the healthy one makes one thing delay 2% of the requests or
//! more.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use futures_util::future::join_all;
use pdbg::probe;
use tokio::sync::{Mutex, Semaphore, mpsc};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::support::{WORKERS, builder, compute, millis, open_loop};
use crate::{Program, Variant};

pub const HEALTHY: Program = Program {
    name: "healthy",
    source: None,
    file: file!(),
    kinds: &[],
    functions: &[],
    run: |variant| run(None, variant),
};

pub const LOCK_ACROSS_AWAIT: Program = Program {
    name: "lock_across_await",
    kinds: &["lock-contention"],
    functions: &["refresh_prices", "download_prices"],
    run: |variant| run(Some(Cause::LockAcrossAwait), variant),
    ..HEALTHY
};

pub const SMALL_POOL: Program = Program {
    name: "small_pool",
    kinds: &["pool-exhaustion"],
    functions: &["export_orders", "scan_orders"],
    run: |variant| run(Some(Cause::SmallPool), variant),
    ..HEALTHY
};

pub const SLOW_CONSUMER: Program = Program {
    name: "slow_consumer",
    kinds: &["slow-stage"],
    functions: &["write_audit_log", "upload_segment"],
    run: |variant| run(Some(Cause::SlowConsumer), variant),
    ..HEALTHY
};

pub const SLOW_PATH: Program = Program {
    name: "slow_path",
    kinds: &["tail-latency"],
    functions: &["fetch_from_origin"],
    run: |variant| run(Some(Cause::SlowPath), variant),
    ..HEALTHY
};

pub const CPU_HOG: Program = Program {
    name: "cpu_hog",
    kinds: &["stalled-runtime"],
    functions: &["rebuild_index"],
    run: |variant| run(Some(Cause::CpuHog), variant),
    ..HEALTHY
};

pub const BLOCKING_QUEUE: Program = Program {
    name: "blocking_queue",
    kinds: &["pool-exhaustion"],
    functions: &["back_up", "copy_files"],
    run: |variant| run(Some(Cause::BlockingQueue), variant),
    ..HEALTHY
};

const REQUESTS_PER_SECOND: u32 = 1000;
/// How long a cause delays the requests that it strikes.
const STALL: Duration = millis(40);
const TIME_BETWEEN_STALLS: Duration = millis(300);
/// The size of a pool that a background job fills, and of one that it does not.
const SMALL_POOL_SIZE: usize = 8;
const LARGE_POOL_SIZE: usize = 64;
const AUDIT_CAPACITY: usize = 8;
const RECORDS_PER_SEGMENT: u32 = 320;
const REQUESTS_PER_CACHE_MISS: u32 = 50;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    LockAcrossAwait,
    SmallPool,
    SlowConsumer,
    SlowPath,
    CpuHog,
    BlockingQueue,
}

struct Shop {
    prices: Mutex<u64>,
    connections: Semaphore,
    audit: mpsc::Sender<u32>,
    has_cache_misses: bool,
}

#[probe(request)]
async fn order(shop: Arc<Shop>, index: u32) {
    read_price(&shop).await;
    query_stock(&shop).await;
    if shop.has_cache_misses && index.is_multiple_of(REQUESTS_PER_CACHE_MISS) {
        fetch_from_origin().await;
    }
    sign_receipt().await;
    record(&shop, index).await;
}

#[probe]
async fn read_price(shop: &Shop) -> u64 {
    compute(20) ^ *shop.prices.lock().await
}

#[probe]
async fn query_stock(shop: &Shop) {
    let _connection = shop.connections.acquire().await.unwrap();
    sleep(millis(1)).await;
}

#[probe]
async fn fetch_from_origin() {
    sleep(STALL).await;
}

#[probe]
async fn sign_receipt() {
    spawn_blocking(|| compute(100)).await.unwrap();
}

#[probe]
async fn record(shop: &Shop, index: u32) {
    shop.audit.send(index).await.unwrap();
}

#[probe]
async fn write_audit_log(mut records: mpsc::Receiver<u32>, uploads: bool, variant: Variant) {
    while let Some(index) = records.recv().await {
        compute(5);
        if uploads && (index + 1).is_multiple_of(RECORDS_PER_SEGMENT) {
            match variant {
                Variant::Flawed => upload_segment().await,
                Variant::Fixed => drop(tokio::spawn(upload_segment())),
            }
        }
    }
}

#[probe]
async fn upload_segment() {
    sleep(STALL).await;
}

#[probe]
async fn refresh_prices(shop: &Shop, variant: Variant) {
    match variant {
        Variant::Flawed => {
            let mut prices = shop.prices.lock().await;
            *prices = download_prices().await;
        }
        Variant::Fixed => {
            let downloaded = download_prices().await;
            *shop.prices.lock().await = downloaded;
        }
    }
}

#[probe]
async fn download_prices() -> u64 {
    sleep(STALL).await;
    compute(10)
}

#[probe]
async fn export_orders(shop: Arc<Shop>) {
    let _connection = shop.connections.acquire().await.unwrap();
    scan_orders().await;
}

#[probe]
async fn scan_orders() {
    sleep(STALL).await;
}

#[probe]
async fn rebuild_index(variant: Variant) {
    let rebuild = || compute(STALL.as_micros() as u64);
    match variant {
        Variant::Flawed => rebuild(),
        Variant::Fixed => spawn_blocking(rebuild).await.unwrap(),
    };
}

#[probe]
async fn back_up() {
    spawn_blocking(copy_files).await.unwrap();
}

#[probe]
fn copy_files() {
    thread::sleep(STALL);
}

async fn spawn_all<F>(count: usize, job: impl Fn() -> F)
where
    F: Future<Output = ()> + Send + 'static,
{
    join_all((0..count).map(|_| tokio::spawn(job()))).await;
}

#[probe]
async fn run_background_jobs(shop: Arc<Shop>, cause: Cause, variant: Variant) {
    loop {
        sleep(TIME_BETWEEN_STALLS).await;
        match cause {
            Cause::LockAcrossAwait => refresh_prices(&shop, variant).await,
            Cause::SmallPool => spawn_all(SMALL_POOL_SIZE, || export_orders(shop.clone())).await,
            Cause::CpuHog => spawn_all(WORKERS, || rebuild_index(variant)).await,
            Cause::BlockingQueue => spawn_all(SMALL_POOL_SIZE, back_up).await,
            Cause::SlowConsumer | Cause::SlowPath => return,
        }
    }
}

fn run(cause: Option<Cause>, variant: Variant) -> Vec<Duration> {
    let is_flawed_by = |flaw| cause == Some(flaw) && variant == Variant::Flawed;
    let pool_size = |flaw| if is_flawed_by(flaw) { SMALL_POOL_SIZE } else { LARGE_POOL_SIZE };
    let runtime = builder().max_blocking_threads(pool_size(Cause::BlockingQueue)).build().unwrap();
    let (audit, records) = mpsc::channel(AUDIT_CAPACITY);
    let shop = Arc::new(Shop {
        prices: Mutex::new(0),
        connections: Semaphore::new(pool_size(Cause::SmallPool)),
        audit,
        has_cache_misses: is_flawed_by(Cause::SlowPath),
    });
    runtime.spawn(write_audit_log(records, cause == Some(Cause::SlowConsumer), variant));
    if let Some(cause) = cause {
        runtime.spawn(run_background_jobs(Arc::clone(&shop), cause, variant));
    }
    open_loop(&runtime, REQUESTS_PER_SECOND, |index| order(Arc::clone(&shop), index))
}
