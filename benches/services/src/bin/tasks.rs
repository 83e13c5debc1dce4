//! Loads whose memory is measured. `tasks live N` keeps N probed tasks suspended at once, and
//! `tasks requests N` serves N requests, a few at a time.

use std::env;
use std::sync::Arc;

use pdbg::probe;
use services::support::{compute, millis, runtime};
use tokio::sync::{Barrier, Mutex};
use tokio::task::{JoinSet, yield_now};
use tokio::time::sleep;

const CLIENTS: usize = 50;

#[probe(request)]
async fn hold_connection(all_open: Arc<Barrier>) {
    all_open.wait().await;
    sleep(millis(300)).await;
}

#[probe]
async fn count_visit(visits: &Mutex<u64>) {
    *visits.lock().await += 1;
}

#[probe(request)]
async fn handle(visits: Arc<Mutex<u64>>) {
    yield_now().await;
    compute(5);
    count_visit(&visits).await;
}

async fn keep_live(count: usize) {
    let all_open = Arc::new(Barrier::new(count));
    let tasks: JoinSet<_> = (0..count).map(|_| hold_connection(Arc::clone(&all_open))).collect();
    tasks.join_all().await;
}

async fn serve(count: usize) {
    let visits = Arc::new(Mutex::new(0));
    let client = |visits: Arc<Mutex<u64>>| async move {
        for _ in 0..count / CLIENTS {
            tokio::spawn(handle(Arc::clone(&visits))).await.unwrap();
        }
    };
    let clients: JoinSet<_> = (0..CLIENTS).map(|_| client(Arc::clone(&visits))).collect();
    clients.join_all().await;
}

fn main() {
    let count = env::args().nth(2).and_then(|count| count.parse().ok());
    match (env::args().nth(1).as_deref(), count) {
        (Some("live"), Some(count)) => runtime().block_on(keep_live(count)),
        (Some("requests"), Some(count)) => runtime().block_on(serve(count)),
        _ => panic!("usage: tasks live|requests COUNT"),
    }
}
