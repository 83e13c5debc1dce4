//! Loads that keep running. `steady service N` serves a thousand requests a second for N seconds, and
//! `steady job N` keeps two threads busy. Each prints the longest that one item took, in microseconds.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, thread};

use pdbg::probe;
use services::support::{WORKERS, compute, millis, runtime, timed};
use tokio::sync::Mutex;
use tokio::time::sleep;

static LONGEST: AtomicU64 = AtomicU64::new(0);

fn note(took: Duration) {
    LONGEST.fetch_max(took.as_micros() as u64, Relaxed);
}

#[probe]
async fn query() {
    sleep(millis(2)).await;
}

#[probe(request)]
async fn handle(visits: Arc<Mutex<u64>>) {
    *visits.lock().await += 1;
    query().await;
    compute(50);
}

fn serve(end: Instant) {
    let (runtime, visits, mut next) = (runtime(), Arc::new(Mutex::new(0)), Instant::now());
    while next < end {
        thread::sleep(next.saturating_duration_since(Instant::now()));
        let request = timed(handle(Arc::clone(&visits)));
        runtime.spawn(async { note(request.await) });
        next += millis(1);
    }
}

#[probe]
fn convert(total: &pdbg::sync::Mutex<u64>) {
    let result = compute(1_000);
    *total.lock().unwrap() ^= result;
}

fn work(end: Instant) {
    let total = pdbg::sync::Mutex::new(0);
    let worker = || {
        while let began = Instant::now()
            && began < end
        {
            convert(&total);
            note(began.elapsed());
        }
    };
    thread::scope(|scope| (0..WORKERS).for_each(|_| _ = scope.spawn(worker)));
}

fn main() {
    let seconds = env::args().nth(2).and_then(|count| count.parse().ok());
    let end = seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds));
    match (env::args().nth(1).as_deref(), end) {
        (Some("service"), Some(end)) => serve(end),
        (Some("job"), Some(end)) => work(end),
        _ => panic!("usage: steady service|job SECONDS"),
    }
    println!("{}", LONGEST.load(Relaxed));
}
