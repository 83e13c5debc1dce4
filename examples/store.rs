//! A small optimistic key-value store, and a shop with a flaw: every order adds to one total.
//!
//! Orders are for different items, so they need not conflict. But each also reads and writes the
//! key that holds the takings, and so aborts the order that is being priced on the other thread.
//! With `--fix`, each till has takings of its own, which are summed at the end.
//!
//! ```sh
//! cargo run --release --features enabled --example store
//! cargo run --release --features enabled --example store -- --fix
//! ```

use std::thread;
use std::time::Instant;

use pdbg::sync::Mutex;
use pdbg::sync::atomic::{AtomicU64, Ordering::SeqCst};
use pdbg::{Transaction, probe};

const TILLS: u64 = 2;
const ORDERS: u64 = 20_000;
const ITEMS: u64 = 10_000;
/// Keys below `ITEMS` hold how many of that item were sold.
const TAKINGS: u64 = ITEMS;

fn main() {
    let own_takings = match std::env::args().nth(1).as_deref() {
        None => false,
        Some("--fix") => true,
        Some(other) => {
            return eprintln!("store: unknown argument {other:?}; the only one is --fix");
        }
    };
    let store = &Store::new(ITEMS + TILLS);

    let started = Instant::now();
    thread::scope(|scope| {
        for till in 0..TILLS {
            let takings = if own_takings { TAKINGS + till } else { TAKINGS };
            let items = (till * ORDERS..).map(|order| order * order % 999_983 % ITEMS);
            scope.spawn(move || {
                items.take(ORDERS as usize).for_each(|item| sell(store, item, takings))
            });
        }
    });
    let took = started.elapsed();

    let mut audit = store.begin("audit");
    let sold: u64 = (0..ITEMS).map(|item| audit.get(item)).sum();
    let takings: u64 = (0..TILLS).map(|till| audit.get(TAKINGS + till)).sum();
    assert!(audit.commit() && sold == TILLS * ORDERS);
    println!("Sold {sold} items for {takings} in {took:.2?}.");
}

#[probe]
fn sell(store: &Store, item: u64, takings: u64) {
    loop {
        let mut order = store.begin("order");
        let (sold, taken) = (order.get(item), order.get(takings));
        order.put(item, sold + 1);
        order.put(takings, taken + price(item, sold));
        if order.commit() {
            return;
        }
    }
}

/// Stands for some tens of microseconds of business logic.
#[probe]
fn price(item: u64, sold: u64) -> u64 {
    let mix =
        |state: u64, step: u64| (state ^ (state >> 29) ^ step).wrapping_mul(0x2545_F491_4F6C_DD1D);
    1 + (0..10_000).fold(item << 32 | sold, mix) % 100
}

/// A transaction reads without a lock. It commits only if nothing that it read has changed since.
struct Store {
    cells: Vec<Cell>,
    committing: Mutex<()>,
}

#[derive(Default)]
struct Cell {
    version: AtomicU64,
    value: AtomicU64,
}

struct Draft<'a> {
    store: &'a Store,
    /// Keys, with the versions that were read and with the values to write.
    reads: Vec<(u64, u64)>,
    writes: Vec<(u64, u64)>,
    observed: Transaction,
}

impl Store {
    fn new(keys: u64) -> Self {
        Self { cells: (0..keys).map(|_| Cell::default()).collect(), committing: Mutex::new(()) }
    }

    fn cell(&self, key: u64) -> &Cell {
        &self.cells[key as usize]
    }

    // With `track_caller`, the report gives the shop's lines and not the store's.
    #[track_caller]
    fn begin(&self, name: &'static str) -> Draft<'_> {
        let observed = Transaction::begin(name);
        Draft { store: self, reads: Vec::new(), writes: Vec::new(), observed }
    }
}

impl Draft<'_> {
    #[track_caller]
    fn get(&mut self, key: u64) -> u64 {
        self.observed.read("shop", key);
        let cell = self.store.cell(key);
        self.reads.push((key, cell.version.load(SeqCst)));
        cell.value.load(SeqCst)
    }

    #[track_caller]
    fn put(&mut self, key: u64, value: u64) {
        self.observed.write("shop", key);
        self.writes.push((key, value));
    }

    /// Whether it took effect.
    fn commit(self) -> bool {
        let Self { store, reads, writes, observed } = self;
        let _turn = store.committing.lock().unwrap();
        if reads.iter().any(|&(key, version)| store.cell(key).version.load(SeqCst) != version) {
            observed.abort();
            return false;
        }
        for (key, value) in writes {
            // The value first: whoever reads it beside the old version will fail the check above.
            store.cell(key).value.store(value, SeqCst);
            store.cell(key).version.fetch_add(1, SeqCst);
        }
        observed.commit();
        true
    }
}
