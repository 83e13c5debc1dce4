//! Gives each snippet of the manual the names that it takes for granted.

// A snippet shows a line before and after an edit, and leaves off where its point is made.
#![allow(unused, unnameable_test_items, clippy::unnecessary_operation)]

mod findings;

use criterion::{Criterion, criterion_main};
use pdbg::sync::Mutex;

fn whole_examples() {
    include!(concat!(env!("OUT_DIR"), "/README.use_it"));
    include!(concat!(env!("OUT_DIR"), "/instrumenting.naming_data"));
    include!(concat!(env!("OUT_DIR"), "/instrumenting.probes"));
    include!(concat!(env!("OUT_DIR"), "/tutorial.1_a_slow_program"));
    include!(concat!(env!("OUT_DIR"), "/tutorial.4_add_probes"));
    include!(concat!(env!("OUT_DIR"), "/instrumenting.names_of_objects"));
}

fn tutorial() {
    use std::collections::BTreeMap;
    fn steps(start: u64) -> usize {
        0
    }
    include!(concat!(env!("OUT_DIR"), "/tutorial.3_fix_it"));
}

fn tasks() {
    async fn load(id: u64) -> String {
        String::new()
    }
    include!(concat!(env!("OUT_DIR"), "/services.requests"));
}

fn budgets() {
    struct Journal;
    impl Journal {
        fn new() -> Self {
            Self
        }
        fn append(&self, entry: &str) {}
    }
    include!(concat!(env!("OUT_DIR"), "/ci.three_ways_to_check_one"));
}

fn criterion() {
    fn parse(_: &mut Criterion) {}
    fn solve(_: &mut Criterion) {}
    include!(concat!(env!("OUT_DIR"), "/ci.criterion"));
}

fn runtimes() {
    fn smooth(row: &mut [f32]) {}
    include!(concat!(env!("OUT_DIR"), "/instrumenting.threads_rayon_and_tokio"));
}

fn transactions(item: u64) {
    struct Stock;
    impl Stock {
        fn get(&self, item: u64) -> u32 {
            1
        }
        fn replace(&self, item: u64, old: u32, new: u32) -> bool {
            true
        }
    }
    let stock = Stock;
    include!(concat!(env!("OUT_DIR"), "/instrumenting.transactions"));
}
