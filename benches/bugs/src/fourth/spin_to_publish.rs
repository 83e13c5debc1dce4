//! A push to an append-only list spins until all earlier pushes are published. With more threads
//! than cores, it spins for a thread that is not running. The fix yields after a few spins.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::{hint, thread};

use crate::support::{Corpus, compressed_len, threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "spin_to_publish",
    source: Some("append-only-vec#15"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::InappropriateSync, Kind::Oversubscription, Kind::LockContention],
    functions: &["push", "run"],
    advice: &[
        "yield",
        "park",
        "block",
        "back off",
        "backoff",
        "back-off",
        "condvar",
        "mutex",
        "sleep",
        "fewer threads",
        "one thread per core",
        "one thread for each",
        "available_parallelism",
    ],
    run,
};

const THREADS_PER_CORE: usize = 4;
const RECORDS: usize = 140;
const RECORD_BLOCKS: usize = 12;
const SPINS_BEFORE_YIELD: u32 = 20;

struct AppendOnlyList {
    slots: Vec<OnceLock<Vec<u8>>>,
    reserved: AtomicUsize,
    published: AtomicUsize,
}

impl AppendOnlyList {
    fn with_capacity(capacity: usize) -> Self {
        let slots = (0..capacity).map(|_| OnceLock::new()).collect();
        Self { slots, reserved: 0.into(), published: 0.into() }
    }

    fn push(&self, record: &[u8], variant: Variant) {
        let index = self.reserved.fetch_add(1, Relaxed);
        self.slots[index].set(record.to_vec()).unwrap();
        let mut spins = 0_u32;
        // `Acquire` pairs with the `Release` of the push before, so all earlier slots are visible.
        while self.published.load(Acquire) != index {
            spins = spins.saturating_add(1);
            if variant == Variant::Fixed && spins > SPINS_BEFORE_YIELD {
                thread::yield_now();
            } else {
                hint::spin_loop();
            }
        }
        self.published.store(index + 1, Release);
    }
}

fn produce(list: &AppendOnlyList, next: &AtomicUsize, corpus: &Corpus, variant: Variant) -> u64 {
    let (mut record, mut packed_bytes) = (Vec::new(), 0);
    loop {
        let number = next.fetch_add(1, Relaxed);
        if number >= RECORDS {
            return packed_bytes;
        }
        record.clear();
        for block in number..number + RECORD_BLOCKS {
            packed_bytes += compressed_len(corpus.block(block));
            record.extend_from_slice(corpus.block(block));
        }
        list.push(&record, variant);
    }
}

fn run(variant: Variant) -> u64 {
    let (list, corpus) = (AppendOnlyList::with_capacity(RECORDS), Corpus::new());
    let next = AtomicUsize::new(0);
    let packed_bytes: u64 = thread::scope(|scope| {
        let start = |_| scope.spawn(|| produce(&list, &next, &corpus, variant));
        let producers: Vec<_> = (0..threads() * THREADS_PER_CORE).map(start).collect();
        producers.into_iter().map(|producer| producer.join().unwrap()).sum()
    });
    packed_bytes + list.slots.iter().map(|slot| slot.get().unwrap().len() as u64).sum::<u64>()
}
