//! Walkers send each result by itself through a bounded channel to the thread that prints. The fix
//! sends batches.

use std::{mem, thread};

use crossbeam_channel::{Receiver, Sender, bounded};

use crate::support::{Corpus, digest, threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "message_per_result",
    source: Some("fd#1414"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::FineGrained],
    functions: &["walk", "print_results"],
    advice: &["batch", "chunk"],
    run,
};

const ENTRIES: usize = 4_500_000;
const BATCH_ENTRIES: usize = 1024;
const QUEUE_MESSAGES: usize = 64;

enum Found {
    One(u64),
    Many(Vec<u64>),
}

fn examine(paths: &[&str], entry: usize) -> u64 {
    digest(paths[entry % paths.len()].as_bytes())
}

fn walk(paths: &[&str], results: &Sender<Found>) {
    for entry in 0..ENTRIES {
        results.send(Found::One(examine(paths, entry))).unwrap();
    }
}

fn walk_in_batches(paths: &[&str], results: &Sender<Found>) {
    let mut batch = Vec::with_capacity(BATCH_ENTRIES);
    for entry in 0..ENTRIES {
        batch.push(examine(paths, entry));
        if batch.len() == BATCH_ENTRIES {
            let full = mem::replace(&mut batch, Vec::with_capacity(BATCH_ENTRIES));
            results.send(Found::Many(full)).unwrap();
        }
    }
    results.send(Found::Many(batch)).unwrap();
}

fn print_results(results: Receiver<Found>) -> u64 {
    let mut printed = 0;
    for found in results {
        printed += match found {
            Found::One(entry) => entry,
            Found::Many(entries) => entries.iter().sum(),
        };
    }
    printed
}

fn run(variant: Variant) -> u64 {
    let corpus = Corpus::new();
    let paths = &corpus.lines();
    let (sender, receiver) = bounded(QUEUE_MESSAGES);
    thread::scope(|scope| {
        for sender in vec![sender; threads()] {
            scope.spawn(move || match variant {
                Variant::Flawed => walk(paths, &sender),
                Variant::Fixed => walk_in_batches(paths, &sender),
            });
        }
        print_results(receiver)
    })
}
