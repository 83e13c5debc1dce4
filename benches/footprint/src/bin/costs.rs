//! `costs WHAT` prints what one part of the memory analysis costs.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::thread;
use std::time::Instant;

/// The seconds that every core takes over a loop whose pace nothing but an interruption changes.
fn busy() {
    let work = || {
        let table = black_box([3_u64; 64]);
        let step = |state: u64, _| (state ^ table[state as usize % 64]).wrapping_mul(0x2545_F491);
        black_box((0..250_000_000).fold(1, step));
    };
    let began = Instant::now();
    thread::scope(|scope| {
        (0..thread::available_parallelism().map_or(1, usize::from))
            .for_each(|_| _ = scope.spawn(work));
    });
    println!("{}", began.elapsed().as_secs_f64());
}

/// The nanoseconds to allocate and free one of a batch of objects.
#[pdbg::probe]
#[inline(never)]
fn allocate(allocator: &impl GlobalAlloc, layout: Layout) -> f64 {
    const ROUNDS: usize = 2_000;
    let mut batch = [std::ptr::null_mut(); 6];
    let began = Instant::now();
    for _ in 0..ROUNDS {
        // SAFETY: the size is not zero.
        batch.fill_with(|| black_box(unsafe { allocator.alloc(black_box(layout)) }));
        // SAFETY: each was just allocated so, and a failure would have been seen long before.
        batch.iter().for_each(|&object| unsafe { allocator.dealloc(object, black_box(layout)) });
    }
    began.elapsed().as_secs_f64() * 1e9 / (ROUNDS * batch.len()) as f64
}

fn main() {
    let Some(size) = std::env::args().nth(1).and_then(|size| size.parse().ok()) else {
        return busy();
    };
    let layout = Layout::from_size_align(size, 8).expect("a size");
    for _ in 0..101 {
        println!("{} {}", allocate(&System, layout), allocate(&pdbg::Allocator(System), layout));
    }
}
