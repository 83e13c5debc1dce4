//! Kernels that do the same operations on data of any size, so that their true share of memory
//! stalls is `1 - time in cache / time out of cache`.

mod computing;
mod development;
mod held_out;

use std::hint::black_box;

pub use self::computing::COMPUTING;
pub use self::development::DEVELOPMENT;
pub use self::held_out::HELD_OUT;

/// Every kernel.
pub fn all() -> impl Iterator<Item = &'static Kernel> {
    [DEVELOPMENT, HELD_OUT, COMPUTING].into_iter().flatten()
}

/// Within a core's own cache, on any x86-64.
pub const SMALL: Bytes = Bytes(128 << 10);
/// Well beyond the cache that the cores share.
pub const LARGE: Bytes = Bytes(256 << 20);

/// The size of a kernel's data: a power of two.
#[derive(Clone, Copy)]
pub struct Bytes(usize);

impl Bytes {
    fn of<T>(self) -> usize {
        self.0 / size_of::<T>()
    }
}

/// A few milliseconds of a kernel's work, or a few dozen.
pub type Batch = Box<dyn FnMut()>;

/// A loop over some data.
pub struct Kernel {
    /// Its name on the command line and in the scorecard.
    pub name: &'static str,
    /// Makes the data.
    pub prepare: fn(Bytes) -> Batch,
}

/// A batch whose result the compiler cannot discard.
fn batch<R>(mut work: impl FnMut() -> R + 'static) -> Batch {
    Box::new(move || _ = black_box(work()))
}

/// A quick generator, whose state stays in a register.
#[derive(Clone, Copy)]
struct Random(u64);

impl Random {
    fn new() -> Self {
        Self(black_box(0x2545_F491_4F6C_DD1D))
    }

    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        self.0 >> 32
    }

    fn below(&mut self, limit: usize) -> usize {
        ((self.next() * limit as u64) >> 32) as usize
    }

    fn shuffle<T>(&mut self, items: &mut [T]) {
        (1..items.len()).rev().for_each(|last| items.swap(last, self.below(last + 1)));
    }

    /// For each of `count` places the next, in one cycle through them all.
    fn cycle(&mut self, count: usize) -> Vec<usize> {
        let mut next: Vec<usize> = (0..count).collect();
        (1..count).rev().for_each(|last| next.swap(last, self.below(last)));
        next
    }
}

/// Work in which each step needs the last one's result.
#[inline(always)]
fn stir(mut state: u64, steps: usize) -> u64 {
    for _ in 0..steps {
        state = (state ^ (state >> 29)).wrapping_mul(0x2545_F491_4F6C_DD1D);
    }
    state
}

/// Calls `pass` on as much of the data as there is, again and again, until it has had `total` items.
fn in_passes(len: usize, total: usize, start: &mut usize, mut pass: impl FnMut(usize, usize)) {
    let step = len.min(total);
    for _ in 0..total / step {
        pass(*start, *start + step);
        *start = (*start + step) % len;
    }
}
