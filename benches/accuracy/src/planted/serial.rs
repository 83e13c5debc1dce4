//! One thread works alone in a program that is parallel elsewhere. The fix spreads that part over
//! both threads.

use pdbg::probe;
use pdbg::report::FindingKind;
use pdbg::sync::Barrier;
use rayon::prelude::*;

use super::Culprit::Probe;
use super::Waits::{At, InPool, Nobody};
use super::{Kind, Planted, Variant};
use crate::work::{compute, on_threads, start_rayon};

const KIND: Kind = Kind(FindingKind::SerialSection);

pub const PROGRAMS: &[Planted] = &[
    KIND.row("serial-prelude", prelude, Probe("parse"), Nobody),
    KIND.row("serial-between-barriers", between_barriers, Probe("reduce"), At("reduced")),
    KIND.row("serial-between-rayon-loops", between_rayon_loops, Probe("reduce"), InPool),
];

/// The parallel part, which is never to blame.
#[probe]
fn simulate(micros: u64) {
    compute(micros);
}

#[probe]
fn reduce(micros: u64) {
    compute(micros);
}

/// The main thread reads all the input before it starts the workers.
fn prelude(variant: Variant) {
    const FILES: u64 = 300;

    #[probe]
    fn parse() {
        compute(1_000);
    }

    (0..variant.pick(FILES, 0)).for_each(|_| parse());
    on_threads(2, |_| {
        (0..variant.pick(0, FILES / 2)).for_each(|_| parse());
        simulate(200_000);
    });
}

/// One worker sums up each round while the other goes straight to the next barrier.
fn between_barriers(variant: Variant) {
    let (simulated, reduced) = (Barrier::named("simulated", 2), Barrier::named("reduced", 2));
    on_threads(2, |thread| {
        for _ in 0..100 {
            simulate(2_000);
            simulated.wait();
            if thread == 0 || variant == Variant::Fixed {
                reduce(variant.pick(3_000, 1_500));
            }
            reduced.wait();
        }
    });
}

/// The main thread works between parallel loops, while the pool sleeps.
fn between_rayon_loops(variant: Variant) {
    const CHUNKS: u64 = 60;

    #[probe]
    fn in_parallel(chunk: impl Fn() + Sync) {
        (0..CHUNKS).into_par_iter().for_each(|_| chunk());
    }

    start_rayon();
    for _ in 0..40 {
        in_parallel(|| simulate(150));
        match variant {
            Variant::Flawed => (0..CHUNKS).for_each(|_| reduce(130)),
            Variant::Fixed => in_parallel(|| reduce(130)),
        }
    }
}
