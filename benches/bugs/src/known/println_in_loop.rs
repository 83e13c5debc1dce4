//! A parallel loop calls `println!` for each item, which locks standard output and makes a system
//! call. The fix formats a chunk into a buffer, and writes that. It has no tracker source.

use std::fs::File;
use std::io::{self, Write};

use rayon::prelude::*;

use crate::support::{Corpus, digest, redirect_stdout};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "println_in_loop",
    source: None,
    binary: "bug",
    file: file!(),
    kinds: &[Kind::LockContention, Kind::SystemOverhead],
    functions: &["report_line", "check_lines"],
    advice: &["buffer", "bufwriter", "batch"],
    run,
};

const LINES: usize = 1_000_000;
const CHUNK_LINES: usize = 2000;

fn report_line(number: usize, line: &str) -> u64 {
    let hash = digest(line.as_bytes());
    println!("{number}\t{hash:08x}\t{}", line.len());
    hash
}

fn check_lines(lines: &[&str]) -> u64 {
    (0..LINES).into_par_iter().map(|number| report_line(number, lines[number % lines.len()])).sum()
}

fn report_chunk(first: usize, lines: &[&str]) -> u64 {
    let (mut text, mut total) = (Vec::new(), 0);
    for number in first..LINES.min(first + CHUNK_LINES) {
        let line = lines[number % lines.len()];
        let hash = digest(line.as_bytes());
        writeln!(text, "{number}\t{hash:08x}\t{}", line.len()).unwrap();
        total += hash;
    }
    io::stdout().write_all(&text).unwrap();
    total
}

fn check_chunks(lines: &[&str]) -> u64 {
    (0..LINES).into_par_iter().step_by(CHUNK_LINES).map(|first| report_chunk(first, lines)).sum()
}

fn run(variant: Variant) -> u64 {
    redirect_stdout(File::create("/dev/null").unwrap());
    let corpus = Corpus::new();
    match variant {
        Variant::Flawed => check_lines(&corpus.lines()),
        Variant::Fixed => check_chunks(&corpus.lines()),
    }
}
