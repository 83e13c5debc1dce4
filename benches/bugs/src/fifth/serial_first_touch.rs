//! A prover fills each large buffer with `vec!` before its parallel loop, so one thread takes all
//! the page faults. The fix fills the buffer in parallel.

use rayon::iter::repeat_n;
use rayon::prelude::*;

use crate::support::scramble;
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "serial_first_touch",
    source: Some("miden-vm#3406"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::SerialSection, Kind::SystemOverhead],
    functions: &["filled_buffer", "commit_trace"],
    advice: &[
        "parallel",
        "par_iter",
        "par_chunks",
        "rayon",
        "spread",
        "first touch",
        "first-touch",
        "reuse",
        "keep",
        "huge page",
    ],
    run,
};

const TRACES: u64 = 20;
const TRACE_CELLS: usize = 6 << 20;
/// One, in the field's own representation.
const ONE: u64 = 0xFFFF_FFFF;

fn filled_buffer(variant: Variant) -> Vec<u64> {
    match variant {
        Variant::Flawed => vec![ONE; TRACE_CELLS],
        Variant::Fixed => repeat_n(ONE, TRACE_CELLS).collect(),
    }
}

fn commit_trace(trace: u64, variant: Variant) -> u64 {
    let mut cells = filled_buffer(variant);
    let evaluate = |(row, cell): (usize, &mut u64)| {
        *cell = scramble(*cell + trace + row as u64);
        *cell
    };
    cells.par_iter_mut().enumerate().map(evaluate).sum()
}

fn run(variant: Variant) -> u64 {
    (0..TRACES).map(|trace| commit_trace(trace, variant)).sum()
}
