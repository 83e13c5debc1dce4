//! `callers MICROS` has two functions call one other in turn. Of every so many microseconds of its
//! work, the first asks for 70% and the second for 30%.

use accuracy::work::{compute, on_threads};

const MICROS_PER_THREAD: u64 = 2_000_000;

#[inline(never)]
fn shared(micros: u64) -> u64 {
    compute(micros)
}

#[inline(never)]
fn first(micros: u64) -> u64 {
    shared(7 * micros / 10) + 1
}

#[inline(always)]
fn second(micros: u64) -> u64 {
    shared(3 * micros / 10) + 2
}

fn main() {
    let micros: u64 = std::env::args().nth(1).and_then(|it| it.parse().ok()).expect("a length");
    on_threads(2, |_| {
        for _ in 0..MICROS_PER_THREAD / micros {
            std::hint::black_box(first(micros) ^ second(micros));
        }
    });
}
