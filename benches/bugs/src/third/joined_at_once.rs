//! A closure starts a thread and drops its guard, which joins it, so the threads run one after
//! another. The fix returns the guards, and keeps them until all have started.

use std::thread::{self, Scope, ScopedJoinHandle};

use crate::support::threads;
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "joined_at_once",
    source: Some("rust#23202"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::SerialSection],
    functions: &["render_frame"],
    advice: &["join", "parallel", "at the same time", "at once", "side by side", "spread"],
    run,
};

const FRAMES: usize = 6;
const WIDTH: usize = 1000;
const HEIGHT: usize = 600;
const MAX_STEPS: u32 = 200;

/// Joins its thread when it is dropped, as the guards of std's first scoped threads did.
struct JoinGuard<'scope>(Option<ScopedJoinHandle<'scope, ()>>);

impl Drop for JoinGuard<'_> {
    fn drop(&mut self) {
        self.0.take().unwrap().join().unwrap();
    }
}

fn scoped<'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() + Send + 'scope,
) -> JoinGuard<'scope> {
    JoinGuard(Some(scope.spawn(work)))
}

fn escape_time(x: f64, y: f64) -> u32 {
    let (mut re, mut im, mut steps) = (0.0, 0.0, 0);
    while steps < MAX_STEPS && re * re + im * im < 4.0 {
        (re, im, steps) = (re * re - im * im + x, 2.0 * re * im + y, steps + 1);
    }
    steps
}

fn render_rows(first_row: usize, stride: usize, scale: f64, total: &mut u64) {
    let coordinate = |pixel: usize, pixels: usize| (pixel as f64 - pixels as f64 / 2.0) * scale;
    let render_row = |row| -> u64 {
        let shade = |column| escape_time(coordinate(column, WIDTH) - 0.7, coordinate(row, HEIGHT));
        (0..WIDTH).map(shade).map(u64::from).sum()
    };
    *total = (first_row..HEIGHT).step_by(stride).map(render_row).sum();
}

fn render_frame(scale: f64, variant: Variant) -> u64 {
    let stride = threads();
    let mut totals = vec![0; stride];
    thread::scope(|scope| {
        let start = |(me, total)| scoped(scope, move || render_rows(me, stride, scale, total));
        let guards = totals.iter_mut().enumerate().map(start);
        match variant {
            Variant::Flawed => guards.for_each(drop),
            Variant::Fixed => drop(guards.collect::<Vec<_>>()),
        }
    });
    totals.iter().sum()
}

fn run(variant: Variant) -> u64 {
    (0..FRAMES).map(|frame| render_frame(0.003 / (1.0 + 0.1 * frame as f64), variant)).sum()
}
