//! Times the polls of a future under each tool, on tokio's current-thread runtime. The tools take
//! turns in one process. Each line of output is a tool's name, a tab, and the nanoseconds that a poll
//! took in one of its turns.

use std::future::poll_fn;
use std::task::Poll;
use std::time::Instant;
use std::{env, fs, process};

use hotpath::{HotpathGuardBuilder, Section};
use tokio::runtime::{Builder, Runtime};
use tracing::Instrument;

const ROUNDS: usize = 20;
const CALLS_PER_TURN: u32 = 250;
const POLLS_PER_CALL: u32 = 1000;

/// A tool's name, and what runs one of its turns.
type Tool = (&'static str, fn(&Runtime) -> f64);

const TOOLS: [Tool; 5] = [
    ("plain", |runtime| nanos_per_poll(runtime, plain)),
    ("pdbg", |runtime| nanos_per_poll(runtime, probed)),
    ("tracing, with a registry", |runtime| nanos_per_poll(runtime, instrumented)),
    ("hotpath, whole calls only", |runtime| nanos_per_poll(runtime, measured)),
    ("hotpath, with polls", |runtime| nanos_per_poll(runtime, measured_with_polls)),
];

/// Wakes its own task, so each poll is a round through the scheduler.
fn often_pending() -> impl Future<Output = ()> {
    let mut polls_left = POLLS_PER_CALL;
    poll_fn(move |context| {
        polls_left -= 1;
        if polls_left == 0 {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
}

async fn plain() {
    often_pending().await;
}

#[pdbg::probe]
async fn probed() {
    often_pending().await;
}

async fn instrumented() {
    let span = tracing::info_span!("instrumented");
    assert!(!span.is_disabled(), "the subscriber takes every span");
    often_pending().instrument(span).await;
}

#[hotpath::measure]
async fn measured() {
    often_pending().await;
}

#[hotpath::measure(future = true)]
async fn measured_with_polls() {
    often_pending().await;
}

fn nanos_per_poll<F>(runtime: &Runtime, call: fn() -> F) -> f64
where
    F: Future<Output = ()> + Send + 'static,
{
    let began = Instant::now();
    let task = runtime.spawn(async move {
        for _ in 0..CALLS_PER_TURN {
            call().await;
        }
    });
    runtime.block_on(task).unwrap();
    began.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS_PER_TURN * POLLS_PER_CALL)
}

fn main() {
    let is_server_off = env::var_os("HOTPATH_METRICS_SERVER_OFF").is_some();
    assert!(is_server_off, "set HOTPATH_METRICS_SERVER_OFF=true, or hotpath listens on a port");
    let hotpath_report = env::temp_dir().join(format!("hotpath-{}.txt", process::id()));
    let hotpath = HotpathGuardBuilder::new("main")
        .sections(vec![Section::FunctionsTiming, Section::Futures])
        .output_path(&hotpath_report)
        .build();
    tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
    let runtime = Builder::new_current_thread().build().unwrap();
    for round in 0..ROUNDS {
        // The order rotates, since a tool's own thread may still be busy during the next turn.
        for (name, turn) in TOOLS.iter().cycle().skip(round).take(TOOLS.len()) {
            println!("{name}\t{:.2}", turn(&runtime));
        }
    }
    drop(hotpath);
    fs::remove_file(hotpath_report).expect("hotpath wrote no report");
}
