//! Performance bugs from public trackers, rebuilt in small, each with its real fix and with what a
//! right diagnosis of it says. Nothing here depends on pdbg.
//!
//! `bug NAME [fix]` runs one. On standard error it prints a checksum of its results, which the fix
//! does not change, and then its seconds.

mod entry;
mod fifth;
mod fourth;
mod known;
mod second;
mod support;
mod third;

use std::env;
use std::process::ExitCode;
use std::time::Instant;

pub use entry::{Batch, Bug, Kind, Variant};
pub use third::tracked_allocations::CustomAllocator;

/// Every program, in the batches that are scored apart.
pub const BATCHES: &[Batch] = &[
    Batch { name: "known", bugs: known::BUGS },
    Batch { name: "second", bugs: second::BUGS },
    Batch { name: "third", bugs: third::BUGS },
    Batch { name: "fourth", bugs: fourth::BUGS },
    Batch { name: "fifth", bugs: fifth::BUGS },
];

/// The `main` of each binary. They differ only in their global allocator.
pub fn main(binary: &str) -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let (name, variant) = match arguments[..] {
        [known::slow_pipe::READER_OPTION] => return known::slow_pipe::read_slowly(),
        [name] => (name, Variant::Flawed),
        [name, "fix"] => (name, Variant::Fixed),
        _ => return usage(binary),
    };
    let Some(bug) = bugs_of(binary).find(|bug| bug.name == name) else { return usage(binary) };
    let began = Instant::now();
    let checksum = (bug.run)(variant);
    eprintln!("{checksum:016x}\n{:.3}", began.elapsed().as_secs_f64());
    ExitCode::SUCCESS
}

fn bugs_of(binary: &str) -> impl Iterator<Item = &'static Bug> {
    BATCHES.iter().flat_map(|batch| batch.bugs).filter(move |bug| bug.binary == binary)
}

fn usage(binary: &str) -> ExitCode {
    eprintln!("Usage: {binary} NAME [fix], where NAME is one of:");
    bugs_of(binary).for_each(|bug| eprintln!("  {}", bug.name));
    ExitCode::from(2)
}
