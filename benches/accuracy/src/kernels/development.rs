//! The kernels that the method was developed on.

use std::collections::{BTreeMap, HashMap};
use std::hint::black_box;

use super::{Batch, Bytes, Kernel, Random, batch, in_passes, stir};

/// Their errors say how well the method can fit, not how well it will.
pub const DEVELOPMENT: &[Kernel] = &[
    Kernel { name: "chase", prepare: |size| chase(size, 0) },
    Kernel { name: "chase-some-work", prepare: |size| chase(size, 60) },
    Kernel { name: "chase-much-work", prepare: |size| chase(size, 300) },
    Kernel { name: "chase-work-aside", prepare: chase_with_work_aside },
    Kernel { name: "gather", prepare: gather },
    Kernel { name: "gather-by-index", prepare: gather_by_index },
    Kernel { name: "scatter", prepare: scatter },
    Kernel { name: "stream-sum", prepare: sum },
    Kernel { name: "stream-triad", prepare: triad },
    Kernel { name: "stream-much-work", prepare: slow_stream },
    Kernel { name: "memcpy", prepare: copy },
    Kernel { name: "transpose", prepare: transpose },
    Kernel { name: "hash-join", prepare: hash_join },
    Kernel { name: "b-trees", prepare: b_trees },
    Kernel { name: "boxed-items", prepare: boxed_items },
];

/// A cycle with one step in each cache line.
fn lines(size: Bytes) -> Vec<[usize; 8]> {
    Random::new().cycle(size.of::<[usize; 8]>()).into_iter().map(|next| [next; 8]).collect()
}

/// The next step needs the result of the work.
fn chase(size: Bytes, steps: usize) -> Batch {
    let (lines, steps, zero, mut at) = (lines(size), black_box(steps), black_box(0), 0);
    batch(move || {
        at = (0..50_000).fold(at, |at, _| {
            let next: usize = lines[at][0];
            next + (stir(next as u64, steps) as usize & zero)
        });
    })
}

/// The work can overlap the next step.
fn chase_with_work_aside(size: Bytes) -> Batch {
    let (lines, steps, mut at) = (lines(size), black_box(30), 0);
    batch(move || {
        let (mut next, mut state) = (at, 1);
        for _ in 0..50_000 {
            next = lines[next][0];
            state = stir(state ^ next as u64, steps);
        }
        at = next;
        state
    })
}

fn gather(size: Bytes) -> Batch {
    let (values, mut random) = (vec![1_u64; size.of::<u64>()], Random::new());
    batch(move || (0..1_000_000).map(|_| values[random.below(values.len())]).sum::<u64>())
}

fn gather_by_index(size: Bytes) -> Batch {
    let (values, mut random) = (vec![1_u32; size.of::<u32>() / 2], Random::new());
    let indices: Vec<u32> = values.iter().map(|_| random.below(values.len()) as u32).collect();
    let mut start = 0;
    batch(move || {
        in_passes(indices.len(), 1 << 20, &mut start, |from, to| {
            let value = |&index: &u32| u64::from(values[index as usize]);
            black_box(indices[from..to].iter().map(value).sum::<u64>());
        });
    })
}

fn scatter(size: Bytes) -> Batch {
    let (mut values, mut random) = (vec![1_u64; size.of::<u64>()], Random::new());
    batch(move || {
        let (values, mut local) = (&mut values[..], random);
        (0..1_000_000).for_each(|value| values[local.below(values.len())] = value);
        random = local;
    })
}

fn sum(size: Bytes) -> Batch {
    let (values, mut start) = (vec![1_u64; size.of::<u64>()], 0);
    batch(move || {
        in_passes(values.len(), 1 << 24, &mut start, |from, to| {
            black_box(black_box(&values[from..to]).iter().sum::<u64>());
        });
    })
}

fn triad(size: Bytes) -> Batch {
    let ([mut a, b, c], mut start) = ([1.0, 2.0, 3.0].map(|x| vec![x; size.of::<f64>() / 4]), 0);
    batch(move || {
        in_passes(a.len(), 1 << 22, &mut start, |from, to| {
            let inputs = b[from..to].iter().zip(&c[from..to]);
            a[from..to].iter_mut().zip(inputs).for_each(|(a, (b, c))| *a = b + 3.0 * c);
            black_box(&a);
        });
    })
}

/// The prefetcher keeps up with this one.
fn slow_stream(size: Bytes) -> Batch {
    let (values, mut start) = (vec![1_u64; size.of::<u64>()], 0);
    batch(move || {
        in_passes(values.len(), 1 << 21, &mut start, |from, to| {
            black_box(values[from..to].iter().fold(0, |hash, value| stir(hash ^ value, 2)));
        });
    })
}

fn copy(size: Bytes) -> Batch {
    let ([mut to, from], mut start) = ([1, 2].map(|x| vec![x; size.of::<u8>() / 2]), 0);
    batch(move || {
        in_passes(to.len(), 1 << 26, &mut start, |first, end| {
            black_box(&mut to[first..end]).copy_from_slice(&from[first..end]);
        });
    })
}

fn transpose(size: Bytes) -> Batch {
    let side = (size.of::<u32>() / 2).isqrt() | 1;
    let ([mut to, from], mut row) = ([1_u32, 2].map(|x| vec![x; side * side]), 0);
    batch(move || {
        let mut left = 1 << 21;
        while left > 0 {
            let count = side.min(left);
            for (column, cell) in to[row * side..][..count].iter_mut().enumerate() {
                *cell = from[column * side + row];
            }
            (row, left) = ((row + 1) % side, left - count);
        }
        black_box(&to);
    })
}

fn hash_join(size: Bytes) -> Batch {
    let (keys, mut random) = (size.of::<[u64; 2]>() / 2, Random::new());
    let table: HashMap<u64, u64> = (0..keys as u64).map(|key| (key, key)).collect();
    batch(move || (0..100_000).filter_map(|_| table.get(&(random.below(keys) as u64))).sum::<u64>())
}

/// Many trees or one, so that a search has the same depth.
fn b_trees(size: Bytes) -> Batch {
    const KEYS: usize = 3_000;
    let tree: BTreeMap<u64, u64> = (0..KEYS as u64).map(|key| (key, key)).collect();
    let (trees, mut random) = (vec![tree; size.0 >> 17], Random::new());
    batch(move || {
        let find = |_| trees[random.below(trees.len())][&(random.below(KEYS) as u64)];
        (0..50_000).map(find).sum::<u64>()
    })
}

fn boxed_items(size: Bytes) -> Batch {
    let mut items: Vec<_> = (0..size.of::<[u64; 8]>() as u64).map(|x| Box::new([x; 6])).collect();
    Random::new().shuffle(&mut items);
    let mut start = 0;
    batch(move || {
        in_passes(items.len(), 1 << 20, &mut start, |from, to| {
            black_box(items[from..to].iter().map(|item| item[0] * item[3]).sum::<u64>());
        });
    })
}
