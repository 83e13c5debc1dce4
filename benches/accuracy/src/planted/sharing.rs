//! Programs whose threads take cache lines from each other, and some that only seem to.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pdbg::probe;
use pdbg::report::FindingKind::{FalseSharing, TrueSharing};

use super::Culprit::{Function, Probe};
use super::Waits::Nobody;
use super::{Kind, Planted, Variant};
use crate::Program;
use crate::work::{on_threads, side_by_side, steps};

const FALSE: Kind = Kind(FalseSharing);
const TRUE: Kind = Kind(TrueSharing);

pub const PROGRAMS: &[Planted] = &[
    FALSE.row("sharing-fields", fields, Probe("count"), Nobody),
    FALSE.row("sharing-slots", slots, Probe("count"), Nobody),
    FALSE.row("sharing-plain-slots", plain_slots, Probe("accumulate"), Nobody),
    FALSE.row("sharing-heap-neighbours", neighbours, Function("count_unprobed"), Nobody),
    FALSE.row("sharing-reader-beside", reader_beside, Function("scale"), Nobody),
    TRUE.row("sharing-counter", counter, Probe("count"), Nobody),
    TRUE.row("sharing-histogram", histogram, Probe("bin"), Nobody),
    TRUE.row("sharing-arc", arc, Probe("lend"), Nobody),
    TRUE.row("sharing-rwlock", rwlock, Probe("look_up"), Nobody),
    TRUE.row("sharing-std-rwlock", std_rwlock, Probe("look_up"), Nobody),
];

/// Programs that must get no finding, however much of their time is at shared addresses.
pub const LOOKALIKES: &[Program] = &[
    Program { name: "sharing-only-read", run: only_read },
    Program { name: "sharing-lone-atomic", run: lone_atomic },
    Program { name: "sharing-in-phases", run: in_phases },
];

const TIMES: u64 = 20_000_000;

#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

#[probe]
fn count(counter: &AtomicU64, times: u64) {
    (0..times).for_each(|_| _ = counter.fetch_add(1, Relaxed));
}

#[inline(never)]
fn count_unprobed(counter: &AtomicU64) {
    (0..TIMES).for_each(|_| _ = counter.fetch_add(1, Relaxed));
}

fn fields(variant: Variant) {
    #[derive(Default)]
    #[repr(C, align(128))]
    struct Stats {
        hits: AtomicU64,
        misses: AtomicU64,
        padded_misses: Padded<AtomicU64>,
    }
    let stats = Stats::default();
    let misses = variant.pick(&stats.misses, &stats.padded_misses.0);
    side_by_side(|| count(&stats.hits, TIMES), || count(misses, TIMES));
}

fn slots(variant: Variant) {
    static SLOTS: Padded<[AtomicU64; 32]> = Padded([const { AtomicU64::new(0) }; 32]);
    on_threads(2, |index| count(&SLOTS.0[index as usize * variant.pick(1, 16)], TIMES));
}

fn plain_slots(variant: Variant) {
    #[probe]
    fn accumulate(sum: &mut u64) {
        for value in 0..10 * TIMES {
            *black_box(&mut *sum) += value;
        }
    }
    let mut sums = Padded([0; 32]);
    let _sums = pdbg::watch("sums", &sums.0);
    let (first, second) = sums.0.split_at_mut(variant.pick(1, 16));
    side_by_side(|| accumulate(&mut first[0]), || accumulate(&mut second[0]));
}

fn neighbours(variant: Variant) {
    let boxes: Vec<Box<AtomicU64>> = (0..64).map(|_| Box::default()).collect();
    let line = |counter: &AtomicU64| counter.as_ptr().addr() / 64;
    let mut pairs = boxes.iter().flat_map(|a| boxes.iter().map(move |b| [&**a, &**b]));
    let fits = |[a, b]: &[&AtomicU64; 2]| {
        !std::ptr::eq(*a, *b) && variant.pick(line(a) == line(b), line(a).abs_diff(line(b)) > 4)
    };
    let pair = pairs.find(fits).expect("the allocator packs small objects");
    on_threads(2, |index| count_unprobed(pair[index as usize]));
}

fn reader_beside(variant: Variant) {
    #[probe]
    fn scale(factor: &AtomicU64) -> u64 {
        (0..3 * TIMES).fold(0, |sum, value| sum.rotate_left(5) ^ (value * factor.load(Relaxed)))
    }
    let (shared, done) = (Padded([const { AtomicU64::new(3) }; 32]), Padded(AtomicU64::new(0)));
    let read = || {
        black_box(scale(&shared.0[variant.pick(1, 16)]));
        done.0.store(1, Relaxed);
    };
    let write = || {
        while done.0.load(Relaxed) == 0 {
            shared.0[0].fetch_add(1, Relaxed);
        }
    };
    side_by_side(read, write);
}

/// One for both threads, or once fixed, one for each.
fn shared_or_own<T: Sync>(variant: Variant, make: impl Fn() -> T, work: impl Fn(&T, u64) + Sync) {
    let copies = [Padded(make()), Padded(make())];
    on_threads(2, |index| work(&copies[variant.pick(0, index as usize)].0, index));
}

fn counter(variant: Variant) {
    shared_or_own(variant, AtomicU64::default, |counter, _| count(counter, TIMES));
}

fn histogram(variant: Variant) {
    #[probe]
    fn bin(bins: &[AtomicU64; 256], mut state: u64) {
        for _ in 0..TIMES {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            bins[(state >> 56) as usize].fetch_add(1, Relaxed);
        }
    }
    shared_or_own(
        variant,
        || [const { AtomicU64::new(0) }; 256],
        |bins, index| bin(bins, index << 20),
    );
}

fn arc(variant: Variant) {
    #[probe]
    fn lend(table: &Arc<Padded<u64>>) {
        (0..TIMES / 2).for_each(|_| drop(black_box(Arc::clone(table))));
    }
    shared_or_own(variant, Arc::default, |table, _| lend(table));
}

#[probe]
fn look_up(read: impl Fn() -> u64) {
    (0..TIMES / 3).for_each(|_| _ = black_box(read()));
}

/// Once fixed, each thread reads once for many look-ups.
fn rwlock(variant: Variant) {
    let settings = pdbg::sync::RwLock::named("settings", 7);
    on_threads(2, |_| {
        let copy = *settings.read().unwrap();
        look_up(|| if variant == Variant::Fixed { steps(copy) } else { *settings.read().unwrap() });
    });
}

fn std_rwlock(variant: Variant) {
    shared_or_own(
        variant,
        || std::sync::RwLock::new(7),
        |lock, _| look_up(|| *lock.read().unwrap()),
    );
}

fn only_read() {
    let table: Vec<AtomicU64> = (0..8).map(|next| AtomicU64::new((next + 3) % 8)).collect();
    on_threads(2, |start| {
        black_box((0..10 * TIMES).fold(start, |at, _| table[at as usize].load(Relaxed)));
    });
}

fn lone_atomic() {
    count(&AtomicU64::new(0), 3 * TIMES);
}

/// The threads swap counters between phases, so both use both, but never at once.
fn in_phases() {
    let (counters, phase) = (<[Padded<AtomicU64>; 2]>::default(), pdbg::sync::Barrier::new(2));
    on_threads(2, |index| {
        for round in 0..30 {
            count(&counters[(index + round) as usize % 2].0, TIMES / 10);
            phase.wait();
        }
    });
}
