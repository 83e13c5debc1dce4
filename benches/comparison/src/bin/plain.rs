//! The subjects with no tool in the process, and the cost of reading the clock around one.

use std::hint::black_box;
use std::sync::{Mutex, RwLock};
use std::time::Instant;

use comparison::{Job, call_each, work};

comparison::subjects!();

/// Only reads the clock. A tool would also have to subtract the readings and keep the result.
#[inline(never)]
fn clocked(input: u64) -> u64 {
    let _ = black_box(Instant::now());
    let result = work(input);
    let _ = black_box(Instant::now());
    result
}

fn main() {
    let job = Job::from_args();
    match &*job.subject {
        "clocked" => job.run(|inputs| call_each(inputs, clocked)).stop(),
        _ => run_subject(&job).stop(),
    }
}
