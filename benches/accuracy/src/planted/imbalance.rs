//! Two threads share a phase and one has more to do. The fix balances the work.

use std::hint::black_box;

use pdbg::probe;
use pdbg::report::FindingKind;
use pdbg::sync::{Barrier, Condvar, Mutex};
use rayon::prelude::*;

use super::Culprit::{Function, Probe};
use super::Waits::{At, In, InPool, Nobody};
use super::{Kind, Planted, Variant};
use crate::work::{STEPS_PER_MICRO, compute, on_threads, start_rayon, steps};

const KIND: Kind = Kind(FindingKind::LoadImbalance);

pub const PROGRAMS: &[Planted] = &[
    KIND.row("barrier-triangle", triangle, Probe("eliminate"), At("step")),
    KIND.row("barrier-short-rounds", short_rounds, Probe("refine"), At("step")),
    KIND.row("barrier-innocent-giant", innocent_giant, Probe("refine"), At("step")),
    KIND.row("barrier-rotating", rotating, Probe("refine"), At("step")),
    KIND.row("barrier-tiny-calls", tiny_calls, Probe("collide"), At("step")),
    KIND.row("barrier-no-probe", no_probe, Function("trace_rays"), At("step")),
    KIND.row("barrier-std", std_barrier, Probe("refine"), In("solve")),
    KIND.row("condvar-rendezvous", rendezvous, Probe("refine"), At("arrived")),
    KIND.row("join-uneven", uneven_ends, Probe("refine"), Nobody),
    KIND.row("rayon-uneven", rayon_uneven, Probe("refine"), InPool),
    KIND.row("tokio-uneven", tokio_uneven, Probe("refine"), InPool),
];

/// Work that both threads do alike, and so is never to blame.
#[probe]
fn assemble(micros: u64) {
    compute(micros);
}

#[probe]
fn refine(micros: u64) {
    compute(micros);
}

/// Gives `step` a thread's index and the round, and ends each round at a barrier.
fn in_step(rounds: u64, step: impl Fn(u64, u64) + Sync) {
    let barrier = Barrier::named("step", 2);
    on_threads(2, |thread| {
        for round in 0..rounds {
            step(thread, round);
            barrier.wait();
        }
    });
}

/// Both threads run the same code on as many rows, but the later rows are longer.
fn triangle(variant: Variant) {
    const ROWS: u64 = 80;

    #[probe]
    fn eliminate(row: u64) {
        compute(2 * row);
    }

    in_step(100, |thread, _| {
        let owner = |row| variant.pick(row / (ROWS / 2), row % 2);
        (0..ROWS).filter(|&row| owner(row) == thread).for_each(eliminate);
    });
}

/// The rounds are so short that waking from the barrier is a real part of each.
fn short_rounds(variant: Variant) {
    in_step(1_800, |thread, _| {
        assemble(50);
        refine(variant.part(200, thread == 1));
    });
}

/// A decoy: `assemble` takes three times as long in all as the culprit.
fn innocent_giant(variant: Variant) {
    in_step(100, |thread, _| {
        assemble(3_000);
        refine(variant.part(2_000, thread == 1));
    });
}

/// A decoy: the late thread changes every round, so their totals are equal.
fn rotating(variant: Variant) {
    in_step(100, |thread, round| {
        assemble(1_000);
        refine(variant.part(4_000, thread == round % 2));
    });
}

/// The work is millions of probed calls of a quarter of a microsecond.
fn tiny_calls(variant: Variant) {
    #[probe]
    fn drift() {
        steps(STEPS_PER_MICRO / 4);
    }

    #[probe]
    fn collide() {
        steps(STEPS_PER_MICRO / 4);
    }

    in_step(120, |thread, _| {
        (0..5_000).for_each(|_| drift());
        (0..variant.part(14_000, thread == 1)).for_each(|_| collide());
    });
}

/// The only probe is around everything. The two functions have loops of their own, since samples
/// in a shared one would rightly be given its name.
fn no_probe(variant: Variant) {
    fn clear_tiles(count: u64) -> u64 {
        let mut tile = count;
        for _ in 0..count {
            tile = (tile ^ (tile >> 17)).wrapping_mul(0x1234_5679);
        }
        tile
    }

    fn trace_rays(count: u64) -> u64 {
        let mut ray = count;
        for _ in 0..count {
            ray = (ray ^ (ray >> 31)).wrapping_mul(0x7654_3211);
        }
        ray
    }

    #[probe]
    fn draw(ray_micros: u64) {
        black_box(clear_tiles(black_box(1_500 * STEPS_PER_MICRO)));
        black_box(trace_rays(black_box(ray_micros * STEPS_PER_MICRO)));
    }

    in_step(100, |thread, _| draw(variant.part(3_500, thread == 1)));
}

/// The rounds of one thread, for a way of meeting that is not pdbg's barrier.
#[probe]
fn solve(variant: Variant, thread: u64, meet: impl Fn(u64)) {
    for round in 0..100 {
        assemble(1_000);
        refine(variant.part(4_000, thread == 1));
        meet(round);
    }
}

/// No wrapper sees the barrier.
fn std_barrier(variant: Variant) {
    let barrier = std::sync::Barrier::new(2);
    on_threads(2, |thread| solve(variant, thread, |_| _ = barrier.wait()));
}

/// The barrier is made from a count and a condvar.
fn rendezvous(variant: Variant) {
    let (arrivals, arrived) = (Mutex::new(0), Condvar::named("arrived"));
    let meet = |round| {
        let all = 2 * (round + 1);
        let mut count = arrivals.lock().unwrap();
        *count += 1;
        if *count == all {
            drop(count);
            arrived.notify_one();
        } else {
            drop(arrived.wait_while(count, |count| *count < all).unwrap());
        }
    };
    on_threads(2, |thread| solve(variant, thread, meet));
}

/// There is no barrier: one thread just ends long before the other.
fn uneven_ends(variant: Variant) {
    on_threads(2, |thread| {
        assemble(150_000);
        refine(variant.part(350_000, thread == 1));
    });
}

/// Each parallel loop has two items, which leaves nothing to steal.
fn rayon_uneven(variant: Variant) {
    #[probe]
    fn sweep(variant: Variant) {
        [0, 1].par_iter().for_each(|&half| {
            assemble(3_000);
            refine(variant.part(7_000, half == 1));
        });
    }

    start_rayon();
    (0..50).for_each(|_| sweep(variant));
}

/// Each batch is two tasks, and the next starts when both have ended.
fn tokio_uneven(variant: Variant) {
    #[probe]
    fn batch(runtime: &tokio::runtime::Runtime, variant: Variant) {
        let tasks = [0, 1].map(|half| {
            runtime.spawn(async move {
                assemble(3_000);
                refine(variant.part(7_000, half == 1));
            })
        });
        tasks.into_iter().for_each(|task| runtime.block_on(task).unwrap());
    }

    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).build().unwrap();
    (0..50).for_each(|_| batch(&runtime, variant));
}
