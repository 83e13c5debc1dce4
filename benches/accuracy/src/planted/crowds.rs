//! More threads than cores. The fix does the same work on two.

use std::hint;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use pdbg::probe;
use pdbg::report::FindingKind;
use pdbg::sync::Barrier;

use super::Culprit::Probe;
use super::Waits::Nobody;
use super::{Kind, Planted, Variant};
use crate::work::{compute, on_threads};

const KIND: Kind = Kind(FindingKind::Oversubscription);

pub const PROGRAMS: &[Planted] = &[
    KIND.row("crowd-at-barrier", |variant| in_step(variant, 32, 400, 640), Probe("relax"), Nobody),
    KIND.row("crowd-of-three", |variant| in_step(variant, 3, 200, 1_800), Probe("relax"), Nobody),
    KIND.row("crowd-spinning", spinning, Probe("meet"), Nobody),
    KIND.row("crowd-computing", computing, Probe("relax"), Nobody),
];

#[probe]
fn relax(micros: u64) {
    compute(micros);
}

/// Threads share `micros` of work in each of so many rounds.
fn in_step(variant: Variant, threads: u64, rounds: u64, micros: u64) {
    let threads = variant.pick(threads, 2);
    let barrier = Barrier::named("step", threads as usize);
    on_threads(threads, |_| {
        for _ in 0..rounds {
            relax(micros / threads);
            barrier.wait();
        }
    });
}

/// Threads spin at a barrier, and so keep from the cores those that have yet to come.
fn spinning(variant: Variant) {
    #[probe]
    fn meet(arrivals: &AtomicU64, all: u64) {
        arrivals.fetch_add(1, AcqRel);
        while arrivals.load(Acquire) < all {
            hint::spin_loop();
        }
    }

    let (threads, arrivals) = (variant.pick(6, 2), AtomicU64::new(0));
    on_threads(threads, |_| {
        for round in 1..=30 {
            relax(6_000 / threads);
            meet(&arrivals, round * threads);
        }
    });
}

/// The threads never meet, so the fix gains next to nothing, and none is to be claimed.
fn computing(variant: Variant) {
    let threads = variant.pick(32, 2);
    on_threads(threads, |_| relax(480_000 / threads));
}
