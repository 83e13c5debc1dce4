//! The kernels that were written once the method was fixed.

use std::hint::black_box;

use super::{Batch, Bytes, Kernel, Random, batch, in_passes, stir};

/// Nothing in the method was changed for them.
pub const HELD_OUT: &[Kernel] = &[
    Kernel { name: "two-chases", prepare: two_chases },
    Kernel { name: "chase-and-update", prepare: chase_and_update },
    Kernel { name: "chase-and-divide", prepare: chase_and_divide },
    Kernel { name: "permutation", prepare: permutation },
    Kernel { name: "sparse-product", prepare: sparse_product },
    Kernel { name: "histogram", prepare: histogram },
    Kernel { name: "swaps", prepare: swaps },
    Kernel { name: "one-field-of-records", prepare: one_field },
    Kernel { name: "stencil", prepare: stencil },
    Kernel { name: "transpose-by-stores", prepare: transpose_by_stores },
    Kernel { name: "open-addressing-join", prepare: open_addressing },
    Kernel { name: "binary-searches", prepare: binary_searches },
    Kernel { name: "boxed-trees", prepare: boxed_trees },
    Kernel { name: "trait-objects", prepare: trait_objects },
];

struct Link {
    next: usize,
    values: [u64; 7],
}

fn links(size: Bytes) -> Vec<Link> {
    let cycle = Random::new().cycle(size.of::<Link>());
    cycle.into_iter().map(|next| Link { next, values: [next as u64 | 1; 7] }).collect()
}

fn two_chases(size: Bytes) -> Batch {
    let links = links(size);
    let mut at = (0, links.len() / 2);
    batch(move || at = (0..50_000).fold(at, |(a, b), _| (links[a].next, links[b].next)))
}

fn chase_and_update(size: Bytes) -> Batch {
    let (mut links, mut at) = (links(size), 0);
    batch(move || {
        at = (0..50_000).fold(at, |at, step| {
            links[at].values[1] += step;
            links[at].next
        });
    })
}

fn chase_and_divide(size: Bytes) -> Batch {
    let (links, zero, mut at) = (links(size), black_box(0), 0);
    batch(move || {
        at = (0..20_000).fold(at, |at, _| {
            let link: &Link = &links[at];
            let divide = |sum: f64, &value: &u64| (sum / value as f64 + 2.0).sqrt().sqrt();
            link.next + (link.values.iter().fold(1.0, divide) as usize & zero)
        });
    })
}

fn permutation(size: Bytes) -> Batch {
    let order = Random::new().cycle(size.of::<u64>() / 4);
    let ([mut to, from], mut start) = ([1_u64, 2].map(|x| vec![x; order.len()]), 0);
    batch(move || {
        in_passes(order.len(), 1 << 19, &mut start, |first, end| {
            to[first..end].iter_mut().zip(&order[first..end]).for_each(|(to, &at)| *to = from[at]);
        });
        black_box(&to);
    })
}

fn sparse_product(size: Bytes) -> Batch {
    type Row = [(u32, f32); 8];
    let (vector, mut random) = (vec![1.0_f32; size.of::<f32>() / 2], Random::new());
    let row = |_| std::array::from_fn(|_| (random.below(vector.len()) as u32, 0.5));
    let rows: Vec<Row> = (0..size.of::<Row>() / 2).map(row).collect();
    let (mut product, mut start) = (vec![1.0; rows.len()], 0);
    batch(move || {
        in_passes(rows.len(), 1 << 17, &mut start, |from, to| {
            for (sum, row) in product[from..to].iter_mut().zip(&rows[from..to]) {
                *sum = row.iter().map(|&(column, x)| x * vector[column as usize]).sum();
            }
            black_box(&product);
        });
    })
}

fn histogram(size: Bytes) -> Batch {
    let (mut counts, mut next) = (vec![1_u32; size.of::<u32>()], 0);
    batch(move || {
        let (mask, counts) = (counts.len() - 1, &mut counts[..]);
        for item in next..next + 1_000_000 {
            counts[(stir(item, 2) >> 32) as usize & mask] += 1;
        }
        next += 1_000_000;
    })
}

fn swaps(size: Bytes) -> Batch {
    let (mut items, mut random) = (vec![[1_u64; 2]; size.of::<[u64; 2]>()], Random::new());
    batch(move || {
        let (len, items, mut local) = (items.len(), &mut items[..], random);
        (0..500_000).for_each(|_| items.swap(local.below(len), local.below(len)));
        random = local;
    })
}

fn one_field(size: Bytes) -> Batch {
    let (records, mut start) = (vec![[1_u64; 32]; size.of::<[u64; 32]>()], 0);
    batch(move || {
        in_passes(records.len(), 1 << 20, &mut start, |from, to| {
            black_box(black_box(&records[from..to]).iter().map(|record| record[5]).max());
        });
    })
}

fn stencil(size: Bytes) -> Batch {
    let ([mut next, last], mut start) = ([1.0, 2.0].map(|x| vec![x; size.of::<f64>() / 2]), 0);
    batch(move || {
        in_passes(last.len(), 1 << 22, &mut start, |from, to| {
            for (cell, around) in next[from..to].iter_mut().zip(last[from..to].windows(3)) {
                *cell = 0.25 * (around[0] + around[2]) + 0.5 * around[1];
            }
            black_box(&next);
        });
    })
}

fn transpose_by_stores(size: Bytes) -> Batch {
    let side = (size.of::<f64>() / 2).isqrt() | 1;
    let ([mut to, from], mut row) = ([1.0_f64, 2.0].map(|x| vec![x; side * side]), 0);
    batch(move || {
        let mut left = 1 << 20;
        while left > 0 {
            let count = side.min(left);
            let column = to[row..].iter_mut().step_by(side);
            column.zip(&from[row * side..][..count]).for_each(|(to, from)| *to = *from);
            (row, left) = ((row + 1) % side, left - count);
        }
        black_box(&to);
    })
}

/// A table that is half full. Half of the keys that are looked up are in it.
fn open_addressing(size: Bytes) -> Batch {
    fn slot(table: &[[u64; 2]], key: u64) -> usize {
        let mut at = (stir(key, 2) >> 32) as usize & (table.len() - 1);
        while table[at][0] != key && table[at][0] != 0 {
            at = (at + 1) & (table.len() - 1);
        }
        at
    }
    let (mut table, mut random) = (vec![[0; 2]; size.of::<[u64; 2]>()], Random::new());
    for key in 1..=table.len() as u64 / 2 {
        let at = slot(&table, key);
        table[at] = [key; 2];
    }
    batch(move || {
        let find = |_| table[slot(&table, 1 + random.below(table.len()) as u64)][1];
        (0..200_000).map(find).sum::<u64>()
    })
}

/// Many sorted runs or one, so that a search has the same depth.
fn binary_searches(size: Bytes) -> Batch {
    const KEYS: usize = 16_384;
    let run: Vec<u64> = (0..KEYS as u64).collect();
    let (runs, mut random) = (vec![run; size.of::<[u64; KEYS]>()], Random::new());
    batch(move || {
        let find = |_| runs[random.below(runs.len())].binary_search(&(random.below(KEYS) as u64));
        (0..50_000).flat_map(find).sum::<usize>()
    })
}

fn boxed_trees(size: Bytes) -> Batch {
    const DEPTH: u32 = 12;
    struct Tree(u64, [Option<Box<Tree>>; 2]);
    fn grow(depth: u32) -> Option<Box<Tree>> {
        let below = depth.checked_sub(1)?;
        Some(Box::new(Tree(depth.into(), [grow(below), grow(below)])))
    }
    let trees: Vec<_> = (0..size.0 >> 17).map(|_| grow(DEPTH)).collect();
    let mut random = Random::new();
    batch(move || {
        let descend = |_| {
            let (mut node, mut turns, mut sum) =
                (&trees[random.below(trees.len())], random.next(), 0);
            while let Some(tree) = node {
                (node, turns, sum) = (&tree.1[turns as usize & 1], turns >> 1, sum + tree.0);
            }
            sum
        };
        (0..30_000).map(descend).sum::<u64>()
    })
}

fn trait_objects(size: Bytes) -> Batch {
    let shape = |index: usize| -> Box<dyn Fn(f64) -> f64> {
        let sides = [index as f64; 5];
        Box::new(move |scale| sides[0] * sides[2] * scale + sides[4])
    };
    let mut shapes: Vec<_> = (0..size.of::<[u64; 8]>()).map(shape).collect();
    Random::new().shuffle(&mut shapes);
    let mut start = 0;
    batch(move || {
        in_passes(shapes.len(), 1 << 19, &mut start, |from, to| {
            black_box(shapes[from..to].iter().map(|area| area(0.5)).sum::<f64>());
        });
    })
}
