//! LU factorisation on two threads, with a flaw: the rows are dealt out in blocks.
//!
//! Each step eliminates one column from all the rows below the pivot. So the thread with the top
//! block runs out of rows early, and then waits at every step. With `--fix`, rows are dealt in turn.
//!
//! ```sh
//! cargo run --release --features enabled --example lu
//! cargo run --release --features enabled --example lu -- --fix
//! ```

use std::thread;
use std::time::Instant;

use pdbg::probe;
use pdbg::sync::{Barrier, RwLock};

const SIZE: usize = 2_400;
const THREADS: usize = 2;
/// So many pivot rows are applied between two barriers, while a row is in the cache.
const PANEL: usize = 24;

/// A row's number, and its values.
type Row = (usize, Vec<f64>);

fn main() {
    let in_turn = match std::env::args().nth(1).as_deref() {
        None => false,
        Some("--fix") => true,
        Some(other) => return eprintln!("lu: unknown argument {other:?}; the only one is --fix"),
    };
    let owner = |row: usize| if in_turn { row / PANEL % THREADS } else { row * THREADS / SIZE };

    let started = Instant::now();
    let shared = Shared { pivots: Default::default(), step: Barrier::named("step", THREADS) };
    let mut rows: Vec<Row> = thread::scope(|scope| {
        let spawn = |worker| {
            let (shared, mine) = (&shared, (0..SIZE).filter(move |&row| owner(row) == worker));
            let named = thread::Builder::new().name(format!("worker-{worker}"));
            named.spawn_scoped(scope, move || factor(make_rows(mine), shared)).expect("a thread")
        };
        let workers: Vec<_> = (0..THREADS).map(spawn).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("a worker")).collect()
    });
    let took = started.elapsed();

    rows.sort_by_key(|row| row.0);
    println!("Factored {SIZE} x {SIZE} in {took:.2?}. Error in the last row: {:.1e}", error(&rows));
}

struct Shared {
    /// This step's pivot rows and the next's, so that one barrier a step is enough.
    pivots: [RwLock<Vec<Row>>; 2],
    step: Barrier,
}

/// The matrix's diagonal is so large that no rows need swapping.
fn entry(row: usize, column: usize) -> f64 {
    let noise = ((row * 31 + column * 17) % 101) as f64 / 101.0;
    if row == column { noise + SIZE as f64 } else { noise }
}

#[probe]
fn make_rows(numbers: impl Iterator<Item = usize>) -> Vec<Row> {
    numbers.map(|row| (row, (0..SIZE).map(|column| entry(row, column)).collect())).collect()
}

/// Leaves L below the diagonal and U on and above it, in this thread's rows.
#[probe]
fn factor(mut rows: Vec<Row>, shared: &Shared) -> Vec<Row> {
    for (step, first) in (0..SIZE).step_by(PANEL).enumerate() {
        let pivots = &shared.pivots[step % 2];
        let done = rows.partition_point(|row| row.0 < first);
        let in_panel = rows[done..].partition_point(|row| row.0 < first + PANEL);
        let (panel, below) = rows[done..].split_at_mut(in_panel);
        if !panel.is_empty() {
            factor_panel(panel);
            *pivots.write().unwrap() = panel.to_vec();
        }
        shared.step.wait();

        let pivots = pivots.read().unwrap();
        #[probe("eliminate")]
        for (_, row) in below {
            pivots.iter().for_each(|pivot| subtract(row, pivot));
        }
    }
    rows
}

#[probe]
fn factor_panel(panel: &mut [Row]) {
    for next in 1..panel.len() {
        let (pivots, rest) = panel.split_at_mut(next);
        pivots.iter().for_each(|pivot| subtract(&mut rest[0].1, pivot));
    }
}

/// Takes from `row` the multiple of a pivot row that clears its column, and keeps the multiplier.
fn subtract(row: &mut [f64], (column, pivot): &Row) {
    let multiplier = row[*column] / pivot[*column];
    row[*column] = multiplier;
    for (value, pivot) in row[column + 1..].iter_mut().zip(&pivot[column + 1..]) {
        *value -= multiplier * pivot;
    }
}

/// How far the last row of L times U is from that of the matrix. It depends on every other row.
fn error(rows: &[Row]) -> f64 {
    let last = SIZE - 1;
    let mut product = vec![0.0; SIZE];
    for (number, upper) in rows {
        let lower = if *number == last { 1.0 } else { rows[last].1[*number] };
        product.iter_mut().zip(upper).skip(*number).for_each(|(sum, upper)| *sum += lower * upper);
    }
    product
        .iter()
        .enumerate()
        .map(|(column, sum)| (sum - entry(last, column)).abs())
        .fold(0.0, f64::max)
}
