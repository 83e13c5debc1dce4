//! A gateway on tokio, with a flaw: each request calls a blocking client from its task.
//!
//! A worker that waits for the reply can serve no other request. With `--fix`, the call goes through
//! `spawn_blocking`.
//!
//! ```sh
//! cargo run --release --features enabled --example gateway
//! cargo run --release --features enabled --example gateway -- --fix
//! ```

use std::time::{Duration, Instant};

use pdbg::probe;

const REQUESTS: u64 = 64;

fn main() {
    let offload = match std::env::args().nth(1).as_deref() {
        None => false,
        Some("--fix") => true,
        Some(other) => {
            return eprintln!("gateway: unknown argument {other:?}; the only one is --fix");
        }
    };
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder.worker_threads(2).enable_time().build().expect("the runtime starts");
    let started = Instant::now();
    let requests: Vec<_> = (0..REQUESTS).map(|user| runtime.spawn(serve(user, offload))).collect();
    let replies = requests.into_iter().map(|request| runtime.block_on(request));
    let bytes: usize = replies.map(|reply| reply.expect("no request panics").len()).sum();
    println!("{REQUESTS} replies of {bytes} bytes in {:.2?}", started.elapsed());
}

#[probe]
async fn serve(user: u64, offload: bool) -> String {
    // Stands for reading the request, which waits as it should.
    tokio::time::sleep(Duration::from_millis(5)).await;
    let name = if offload {
        tokio::task::spawn_blocking(move || look_up(user)).await.expect("no look-up panics")
    } else {
        look_up(user)
    };
    format!("Hello, {name}!")
}

/// Stands for the client of a database, which has no async interface.
#[probe]
fn look_up(user: u64) -> String {
    std::thread::sleep(Duration::from_millis(20));
    format!("user {user}")
}
