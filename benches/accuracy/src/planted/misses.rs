//! Programs that spend their time on misses, in an order that is easy to mend.

use std::hint::black_box;

use pdbg::probe;
use pdbg::report::FindingKind::{MemoryBound, SystemOverhead};

use super::Culprit::Probe;
use super::Waits::Nobody;
use super::{Kind, Planted, Variant};
use crate::work::on_threads;

const BOUND: Kind = Kind(MemoryBound);

pub const PROGRAMS: &[Planted] = &[
    BOUND.row("misses-by-column", by_column, Probe("weigh"), Nobody),
    BOUND.row("misses-at-random", at_random, Probe("visit"), Nobody),
    Kind(SystemOverhead).row("misses-new-pages", new_pages, Probe("render"), Nobody),
];

/// Some arithmetic on each value, which the next one's needs.
fn mix(sum: u64, value: u32) -> u64 {
    (sum ^ (sum >> 29) ^ u64::from(value)).wrapping_mul(0x2545_f491_4f6c_dd1d)
}

fn by_column(variant: Variant) {
    const SIDE: usize = 2_048;
    #[probe]
    fn weigh(cells: &[u32], (outer, inner): (usize, usize)) -> u64 {
        let line = |sum, at| (0..SIDE).fold(sum, |sum, n| mix(sum, cells[at * outer + n * inner]));
        (0..SIDE).fold(0, line)
    }
    let cells = vec![1; SIDE * SIDE];
    let _cells = pdbg::watch("cells", &cells[..]);
    for _ in 0..24 {
        black_box(weigh(&cells, black_box(variant.pick((1, SIDE), (SIDE, 1)))));
    }
}

fn at_random(variant: Variant) {
    const ITEMS: u64 = 1 << 22;
    #[probe]
    fn visit(items: &[u32], jump: u64) -> u64 {
        let next = |(at, sum): (u64, u64), _| {
            let value = items[(at % ITEMS) as usize];
            (at.wrapping_mul(jump).wrapping_add(value.into()), mix(sum, value))
        };
        (0..ITEMS * if jump == 1 { 16 } else { 2 }).fold((0, 0), next).1
    }
    let items = vec![1; ITEMS as usize];
    on_threads(2, |_| _ = black_box(visit(&items, black_box(variant.pick(1_664_525, 1)))));
}

fn new_pages(variant: Variant) {
    const PIXELS: usize = 9 << 20;
    #[probe]
    fn render(frame: &mut [u32]) {
        frame.iter_mut().fold(1, |sum, pixel| {
            *pixel = sum as u32;
            mix(sum, 1)
        });
    }
    let mut frame = Vec::new();
    for _ in 0..12 {
        if frame.is_empty() || variant == Variant::Flawed {
            frame = vec![0; PIXELS];
        }
        render(black_box(&mut frame));
    }
}
