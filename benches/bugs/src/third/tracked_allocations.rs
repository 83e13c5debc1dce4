//! An allocator that reports memory in use adds every allocation to one atomic counter. The fix has
//! a counter for each thread.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize, Ordering::Relaxed};

use crate::support::{Corpus, digest, sum_over_threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "tracked_allocations",
    source: Some("vector#15168"),
    binary: "bug-custom",
    file: file!(),
    kinds: &[Kind::TrueSharing, Kind::AllocatorContention],
    functions: &["track", "alloc", "dealloc"],
    advice: &[
        "local",
        "shard",
        "each thread",
        "per thread",
        "per-thread",
        "thread-local",
        "thread_local",
    ],
    run,
};

const EVENTS: usize = 430_000;
const COUNTERS: usize = 256;

#[repr(align(128))]
struct Counter(AtomicIsize);

// All are relaxed: they are statistics, and any thread may use any counter.
static BYTES_IN_USE: [Counter; COUNTERS] = [const { Counter(AtomicIsize::new(0)) }; COUNTERS];
static COUNTS_PER_THREAD: AtomicBool = AtomicBool::new(false);
static NEXT_COUNTER: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static OWN_COUNTER: Cell<Option<usize>> = const { Cell::new(None) };
}

fn own_counter() -> usize {
    let index = OWN_COUNTER.get().unwrap_or_else(|| NEXT_COUNTER.fetch_add(1, Relaxed) % COUNTERS);
    OWN_COUNTER.set(Some(index));
    index
}

fn track(bytes: isize) {
    let index = if COUNTS_PER_THREAD.load(Relaxed) { own_counter() } else { 0 };
    BYTES_IN_USE[index].0.fetch_add(bytes, Relaxed);
}

/// The global allocator of `bug-custom`.
pub struct CustomAllocator;

// SAFETY: `System` does all the allocating, and `track` neither allocates nor unwinds.
unsafe impl GlobalAlloc for CustomAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        track(layout.size().cast_signed());
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        track(-layout.size().cast_signed());
        // SAFETY: the caller's promises are passed on, and `alloc` got the block from `System`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn normalize_field(field: &str) -> String {
    field.to_ascii_uppercase()
}

fn transform_event(line: &str) -> u64 {
    line.split(' ').map(normalize_field).map(|field| digest(black_box(field.as_bytes()))).sum()
}

fn run(variant: Variant) -> u64 {
    COUNTS_PER_THREAD.store(variant == Variant::Fixed, Relaxed);
    let corpus = Corpus::new();
    let lines = corpus.lines();
    let checksum = sum_over_threads(|_| {
        lines.iter().cycle().take(EVENTS).map(|line| transform_event(line)).sum()
    });
    black_box(BYTES_IN_USE.iter().map(|counter| counter.0.load(Relaxed)).sum::<isize>());
    checksum
}
