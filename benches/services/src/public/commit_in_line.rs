//! An indexer awaits the database's commit of each block before it takes the next. The fix commits
//! in a task, and awaits that task only when the next commit is due.

use std::time::Duration;

use pdbg::probe;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use crate::support::{compute, millis, runtime, timed};
use crate::{Program, Variant};

pub const PROGRAM: Program = Program {
    name: "commit_in_line",
    source: Some("tycho#472"),
    file: file!(),
    kinds: &["slow-stage", "serial-section", "io-bound"],
    functions: &["handle_block", "commit"],
    run,
};

const BLOCKS: usize = 150;

#[probe]
async fn decode() {
    compute(5000);
}

#[probe]
async fn commit() {
    sleep(millis(3)).await;
}

#[probe(request)]
async fn handle_block(committing: &mut Option<JoinHandle<()>>, variant: Variant) {
    decode().await;
    match variant {
        Variant::Flawed => commit().await,
        Variant::Fixed => {
            if let Some(earlier) = committing.take() {
                earlier.await.unwrap();
            }
            *committing = Some(tokio::spawn(commit()));
        }
    }
}

#[probe]
async fn extract(variant: Variant) -> Vec<Duration> {
    let (mut latencies, mut committing) = (Vec::new(), None);
    for _ in 0..BLOCKS {
        latencies.push(timed(handle_block(&mut committing, variant)).await);
    }
    if let Some(last) = committing {
        last.await.unwrap();
    }
    latencies
}

fn run(variant: Variant) -> Vec<Duration> {
    runtime().block_on(extract(variant))
}
