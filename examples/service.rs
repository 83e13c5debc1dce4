//! A service on tokio, with a flaw: now and then a request renews a token while it holds the token's lock.
//!
//! No thread waits, and the cores are nearly idle, but every request that comes meanwhile is slow. With
//! `--fix`, the lock is taken only to store the new token.
//!
//! ```sh
//! cargo run --release --features enabled --example service
//! cargo run --release --features enabled --example service -- --fix
//! ```

use std::sync::Arc;
use std::time::Duration;

use pdbg::probe;
use tokio::sync::Mutex;
use tokio::time::{interval, sleep};

const REQUESTS: u64 = 1_000;
const REQUESTS_PER_TOKEN: u64 = 200;

fn main() {
    let unlock_first = match std::env::args().nth(1).as_deref() {
        None => false,
        Some("--fix") => true,
        Some(other) => {
            return eprintln!("service: unknown argument {other:?}; the only one is --fix");
        }
    };
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.enable_time().build().expect("the runtime starts").block_on(async {
        let (token, mut arrivals) = (Arc::new(Mutex::new(0)), interval(Duration::from_millis(2)));
        let mut requests = tokio::task::JoinSet::new();
        for order in 1..=REQUESTS {
            arrivals.tick().await;
            requests.spawn(serve(order, Arc::clone(&token), unlock_first));
        }
        println!("{} replies", requests.join_all().await.len());
    });
}

#[probe(request)]
async fn serve(order: u64, token: Arc<Mutex<u64>>, unlock_first: bool) -> u64 {
    pdbg::label_request(format_args!("GET /orders/{order}"));
    if order % REQUESTS_PER_TOKEN == 1 {
        if unlock_first {
            let new = renew(order).await;
            *token.lock().await = new;
        } else {
            let mut token = token.lock().await;
            *token = renew(order).await;
        }
    }
    let token = *token.lock().await;
    query(token).await
}

/// Stands for a call to the issuer of tokens.
#[probe]
async fn renew(order: u64) -> u64 {
    sleep(Duration::from_millis(80)).await;
    order
}

/// Stands for the database.
#[probe]
async fn query(token: u64) -> u64 {
    sleep(Duration::from_millis(3)).await;
    token
}
