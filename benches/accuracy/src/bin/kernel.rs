//! `kernel NAME` runs one kernel in the cache and out of it, and prints the median seconds of a
//! batch in each. The probes `in_cache` and `out_of_cache` hold its time.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use accuracy::kernels::{self, Batch, LARGE, SMALL};
use pdbg::probe;

/// The two take turns, so that both meet the same noise.
const TURNS: usize = 4;
const TURN: [Duration; 2] = [Duration::from_millis(125), Duration::from_millis(400)];

#[probe]
fn in_cache(batch: &mut Batch) {
    batch();
}

#[probe]
fn out_of_cache(batch: &mut Batch) {
    batch();
}

fn main() -> ExitCode {
    let name = std::env::args().nth(1).unwrap_or_default();
    let Some(kernel) = kernels::all().find(|kernel| kernel.name == name) else {
        eprintln!("expected one of:");
        kernels::all().for_each(|kernel| eprintln!("  {}", kernel.name));
        return ExitCode::from(2);
    };
    let mut batches = [SMALL, LARGE].map(kernel.prepare);
    let mut times = [Vec::new(), Vec::new()];
    for side in (0..2).cycle().take(2 * TURNS) {
        let turn = Instant::now();
        while turn.elapsed() < TURN[side] {
            let began = Instant::now();
            [in_cache, out_of_cache][side](&mut batches[side]);
            times[side].push(began.elapsed());
        }
    }
    for mut times in times {
        times.sort();
        println!("{}", times[times.len() / 2].as_secs_f64());
    }
    // Freeing millions of boxes would take longer than the run.
    std::mem::forget(batches);
    ExitCode::SUCCESS
}
