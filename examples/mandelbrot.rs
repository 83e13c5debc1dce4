//! The Mandelbrot set with rayon, with a flaw: the picture is cut into one band for each worker.
//!
//! The set lies in the last band, so the other workers are soon done and find nothing to steal. With
//! `--fix`, each row is a job.
//!
//! ```sh
//! cargo run --release --features enabled --example mandelbrot
//! cargo run --release --features enabled --example mandelbrot -- --fix
//! ```

use std::time::Instant;

use pdbg::probe;
use rayon::prelude::*;

const SIZE: usize = 1_000;
const MOST_STEPS: u16 = 1_500;

fn main() {
    let rows_in_band = match std::env::args().nth(1).as_deref() {
        None => SIZE.div_ceil(rayon::current_num_threads()),
        Some("--fix") => 1,
        Some(other) => {
            return eprintln!("mandelbrot: unknown argument {other:?}; the only one is --fix");
        }
    };
    let started = Instant::now();
    let inside = render(rows_in_band).iter().filter(|&&steps| steps == MOST_STEPS).count();
    println!("{inside} points are in the set, found in {:.2?}", started.elapsed());
}

#[probe]
fn render(rows_in_band: usize) -> Vec<u16> {
    let mut picture = vec![0; SIZE * SIZE];
    let band_len = rows_in_band * SIZE;
    #[probe("bands")]
    picture.par_chunks_mut(band_len).with_max_len(1).enumerate().for_each(|(number, band)| {
        for (index, steps) in (number * band_len..).zip(band) {
            let scale = |pixel: usize| 2.5 * pixel as f64 / SIZE as f64;
            *steps = escape(scale(index % SIZE) - 2.0, 2.5 - scale(index / SIZE));
        }
    });
    picture
}

/// How many steps a point takes to leave the circle that holds the set.
fn escape(real: f64, imaginary: f64) -> u16 {
    let (mut x, mut y) = (0.0_f64, 0.0_f64);
    for step in 0..MOST_STEPS {
        if x * x + y * y > 4.0 {
            return step;
        }
        (x, y) = (x * x - y * y + real, 2.0 * x * y + imaginary);
    }
    MOST_STEPS
}
