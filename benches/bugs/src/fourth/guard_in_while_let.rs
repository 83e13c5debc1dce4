//! A pool's workers lock their shared receiver in the condition of a `while let`, so the guard
//! lives until the job is done. The fix receives in a statement of its own.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, channel};

use crate::support::{Corpus, compressed_len, sum_over_threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "guard_in_while_let",
    source: Some("book#972"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::LockContention],
    functions: &["run_worker"],
    advice: &[
        "outside",
        "out of the lock",
        "drop the guard",
        "release",
        "shorter",
        "unlock",
        "own statement",
        "temporary",
        "crossbeam",
        "mpmc",
        "multi-consumer",
    ],
    run,
};

const REQUESTS: usize = 1500;
const RESPONSE_BLOCKS: usize = 12;

fn handle_request(request: usize, corpus: &Corpus) -> u64 {
    (request..request + RESPONSE_BLOCKS).map(|block| compressed_len(corpus.block(block))).sum()
}

fn run_worker(requests: &Mutex<Receiver<usize>>, corpus: &Corpus, variant: Variant) -> u64 {
    let mut sent = 0;
    match variant {
        Variant::Flawed => {
            while let Ok(request) = requests.lock().unwrap().recv() {
                sent += handle_request(request, corpus);
            }
        }
        Variant::Fixed => loop {
            let Ok(request) = requests.lock().unwrap().recv() else { break };
            sent += handle_request(request, corpus);
        },
    }
    sent
}

fn run(variant: Variant) -> u64 {
    let (sender, receiver) = channel();
    (0..REQUESTS).for_each(|request| sender.send(request).unwrap());
    drop(sender);
    let (requests, corpus) = (Mutex::new(receiver), Corpus::new());
    sum_over_threads(|_| run_worker(&requests, &corpus, variant))
}
