//! Kernels that are bound by their arithmetic and branches, though they load all the time.

use std::collections::BinaryHeap;
use std::hint::black_box;

use super::{Batch, Kernel, Random, batch};

/// Each has data of one size, whatever it is asked for.
pub const COMPUTING: &[Kernel] = &[
    Kernel { name: "edit-distance", prepare: |_| edit_distance() },
    Kernel { name: "crc", prepare: |_| crc(1 << 16) },
    Kernel { name: "crc-of-a-long-text", prepare: |_| crc(1 << 26) },
    Kernel { name: "binary-heap", prepare: |_| heap() },
    Kernel { name: "tiled-product", prepare: |_| tiles() },
];

fn text(len: usize, random: &mut Random) -> Vec<u8> {
    (0..len).map(|_| random.next() as u8).collect()
}

fn edit_distance() -> Batch {
    let mut random = Random::new();
    let (a, b) = (text(1_500, &mut random), text(1_500, &mut random));
    batch(move || {
        let mut row: Vec<usize> = (0..=b.len()).collect();
        for (i, x) in a.iter().enumerate() {
            let mut diagonal = std::mem::replace(&mut row[0], i + 1);
            for (j, y) in b.iter().enumerate() {
                let best = (diagonal + usize::from(x != y)).min(row[j] + 1).min(row[j + 1] + 1);
                diagonal = std::mem::replace(&mut row[j + 1], best);
            }
        }
        row[b.len()]
    })
}

fn crc(len: usize) -> Batch {
    let entry = |byte| (0..8).fold(byte, |c: u32, _| (c >> 1) ^ ((c & 1) * 0xEDB8_8320));
    let (table, text): (Vec<u32>, _) =
        ((0..256).map(entry).collect(), text(len, &mut Random::new()));
    let mut start = 0;
    batch(move || {
        super::in_passes(len, 1 << 22, &mut start, |from, to| {
            let step = |crc: u32, &byte: &u8| table[usize::from(crc as u8 ^ byte)] ^ (crc >> 8);
            black_box(text[from..to].iter().fold(!0, step));
        });
    })
}

fn heap() -> Batch {
    let mut random = Random::new();
    let mut heap: BinaryHeap<u64> = (0..4_096).map(|_| u64::MAX - random.next()).collect();
    batch(move || {
        for _ in 0..100_000 {
            let top = heap.pop().unwrap_or_default();
            heap.push(top - random.next());
        }
    })
}

/// Goes through 64 MiB, and multiplies each tile by itself while it is in the cache.
fn tiles() -> Batch {
    const SIDE: usize = 32;
    let (tiles, mut start) = (vec![[[1.5_f64; SIDE]; SIDE]; 8_192], 0);
    batch(move || {
        super::in_passes(tiles.len(), 1_024, &mut start, |from, to| {
            for tile in &tiles[from..to] {
                let mut product = [[0.0; SIDE]; SIDE];
                for (sums, row) in product.iter_mut().zip(tile) {
                    for (factor, other) in row.iter().zip(tile) {
                        sums.iter_mut().zip(other).for_each(|(sum, x)| *sum += factor * x);
                    }
                }
                black_box(product);
            }
        });
    })
}
