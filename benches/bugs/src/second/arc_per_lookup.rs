//! Each lookup in a read-only table clones the `Arc` of the page store that all readers share. The
//! fix borrows it.

use std::sync::Arc;

use crate::support::{scramble, sum_over_threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "arc_per_lookup",
    source: Some("redb#1136"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::TrueSharing],
    functions: &["cursor", "get"],
    advice: &["borrow", "reference", "clone it once", "clone once", "without cloning"],
    run,
};

const KEYS: u64 = 1 << 12;
const PAGE_KEYS: usize = 64;
const LOOKUPS: u64 = 10_000_000;

struct PageStore {
    first_keys: Vec<u64>,
    leaves: Vec<Vec<(u64, u64)>>,
}

impl PageStore {
    fn build() -> Self {
        let entries: Vec<_> = (0..KEYS).map(|key| (2 * key, scramble(key))).collect();
        let leaves: Vec<_> = entries.chunks(PAGE_KEYS).map(<[_]>::to_vec).collect();
        Self { first_keys: leaves.iter().map(|leaf| leaf[0].0).collect(), leaves }
    }

    fn find(&self, key: u64) -> Option<u64> {
        let leaf = &self.leaves[self.first_keys.partition_point(|&first| first <= key) - 1];
        leaf.binary_search_by_key(&key, |entry| entry.0).ok().map(|at| leaf[at].1)
    }
}

struct Cursor {
    pages: Arc<PageStore>,
}

struct ReadOnlyTable {
    pages: Arc<PageStore>,
}

impl ReadOnlyTable {
    fn cursor(&self) -> Cursor {
        Cursor { pages: Arc::clone(&self.pages) }
    }

    fn get(&self, key: u64, variant: Variant) -> Option<u64> {
        match variant {
            Variant::Flawed => self.cursor().pages.find(key),
            Variant::Fixed => self.pages.find(key),
        }
    }
}

fn random_reads(table: &ReadOnlyTable, reader: u64, variant: Variant) -> u64 {
    let keys = (0..LOOKUPS).map(|read| scramble(reader * LOOKUPS + read) % (2 * KEYS));
    keys.filter_map(|key| table.get(key, variant)).sum()
}

fn run(variant: Variant) -> u64 {
    let table = ReadOnlyTable { pages: Arc::new(PageStore::build()) };
    sum_over_threads(|reader| random_reads(&table, reader as u64, variant))
}
