//! Runs hundreds of copies of some generic code, and prints the seconds that it took.

use std::collections::{BTreeMap, BinaryHeap, HashMap, VecDeque};
use std::hint::black_box;
use std::time::Instant;

use pdbg as _;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Key<const A: u8, const B: u8>(u32);

/// Stalls in a loop of its own, after pulling in much of std for a type of its own.
fn work<const A: u8, const B: u8>(next: &[u32]) {
    let mut keys: Vec<_> = next[..8].iter().map(|&key| Key::<A, B>(key)).collect();
    keys.sort();
    keys.sort_unstable();
    let mut tree: BTreeMap<_, _> = keys.iter().map(|&key| (key, key)).collect();
    tree.insert(keys[0], keys[1]);
    tree.remove(&keys[2]);
    let table: HashMap<_, _> = tree.into_iter().collect();
    let heap: BinaryHeap<_> = table.into_keys().collect();
    black_box(format!("{:?}", VecDeque::from(heap.into_sorted_vec())));

    // One copy in eight runs for long enough to have its samples judged.
    let (mut at, mut left) =
        (keys[0].0 + u32::from(A) * 32, if B.is_multiple_of(8) { 1_000_000 } else { 0 });
    while left > 0 {
        (at, left) = (next[at as usize % next.len()], left - 1);
    }
    black_box(at);
}

macro_rules! copies {
    ($next:ident, $all:tt: $($a:literal)*) => { $(copies!($next, $a in $all);)* };
    ($next:ident, $a:literal in [$($b:literal)*]) => { $(work::<$a, $b>(&$next);)* };
}

fn main() {
    let began = Instant::now();
    let next: Vec<u32> =
        (0..1_u32 << 25).map(|at| at.wrapping_mul(1_664_525).wrapping_add(1)).collect();
    copies!(next, [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15]: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    println!("{}", began.elapsed().as_secs_f64());
}
