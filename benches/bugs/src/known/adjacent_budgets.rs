//! Each worker of a graph engine charges its steps to a budget of its own, and the budgets lie in
//! one cache line. The fix pads them.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::support::{scramble, sum_over_threads, threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "adjacent_budgets",
    source: Some("grust#34"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::FalseSharing],
    functions: &["spend", "grant_budgets"],
    advice: &["pad", "align"],
    run,
};

const NODES: u64 = 4096;
const WALKS: u64 = 330_000;
const WALK_STEPS: u64 = 100;

/// Atomic so that a query can be cancelled from outside. Relaxed: it guards no data.
struct Budget<Padding> {
    steps_left: AtomicU64,
    _padding: [Padding; 0],
}

#[repr(align(128))]
struct CacheLine;

impl<Padding> Budget<Padding> {
    fn spend(&self) -> bool {
        self.steps_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
    }
}

fn grant_budgets<Padding>() -> Vec<Budget<Padding>> {
    let grant = |_| Budget { steps_left: (WALKS * WALK_STEPS).into(), _padding: [] };
    (0..threads()).map(grant).collect()
}

fn random_walk<Padding>(edges: &[[u16; 4]], seed: u64, budget: &Budget<Padding>) -> u64 {
    let mut node = (seed % NODES) as usize;
    for step in (0..WALK_STEPS).take_while(|_| budget.spend()) {
        node = edges[node][scramble(seed + step) as usize % 4].into();
    }
    node as u64
}

fn sample_graph<Padding: Sync>(edges: &[[u16; 4]]) -> u64 {
    let budgets = grant_budgets::<Padding>();
    sum_over_threads(|me| (0..WALKS).map(|seed| random_walk(edges, seed, &budgets[me])).sum())
}

fn run(variant: Variant) -> u64 {
    let targets = |node| [0, 1, 2, 3].map(|edge| (scramble(node * 4 + edge) % NODES) as u16);
    let edges: Vec<_> = (0..NODES).map(targets).collect();
    match variant {
        Variant::Flawed => sample_graph::<()>(&edges),
        Variant::Fixed => sample_graph::<CacheLine>(&edges),
    }
}
