//! What a probed statement adds to each item of an iterator whose closures are tiny.
//!
//! The one argument is the number of rounds. Each loop is run plain and probed in turn.

use std::hint::black_box;
use std::process::ExitCode;
use std::time::Instant;

use harness::{Table, Verdicts, median};
use pdbg::probe;
use rayon::prelude::*;

const ITEMS: usize = 1 << 20;
/// The most that any loop may gain for each item, in nanoseconds.
const MOST_ADDED: f64 = 1.0;

type Loop = fn(&mut [u32]);

fn mix(item: u32) -> u32 {
    item.wrapping_mul(31) ^ (item >> 3)
}

macro_rules! loops {
    ($items:ident: $($name:literal => $statement:expr,)+) => {
        [$({
            fn plain($items: &mut [u32]) {
                black_box($statement);
            }
            #[probe]
            fn probed($items: &mut [u32]) {
                #[probe]
                black_box($statement);
            }
            ($name, [plain as Loop, probed])
        }),+]
    };
}

#[allow(clippy::unit_arg)]
fn main() -> ExitCode {
    assert!(pdbg::snapshot().recorded, "pdbg must be on here");
    let rounds = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(200);
    let loops = loops! { items:
        "`par_iter_mut`, arithmetic" => items.par_iter_mut().for_each(|item| *item ^= *item >> 3),
        "`par_iter_mut`, a call" => items.par_iter_mut().for_each(|item| *item = mix(*item)),
        "`par_iter`, `map`, `max`" => items.par_iter().map(|&item| mix(item)).max(),
        "`par_iter`, `filter`, `map`, `max`" => {
            items.par_iter().filter(|&&item| mix(item) < 1 << 31).map(|&item| mix(item)).max()
        },
        "`par_iter`, `map`, `collect`" => {
            items.par_iter().map(|&item| mix(item)).collect::<Vec<_>>()
        },
        "`iter`, `map`, `max`" => items.iter().map(|&item| mix(item)).max(),
        "The same, with a named closure" => {
            let mixed = |&item: &u32| mix(item);
            items.iter().map(mixed).max()
        },
    };
    let mut table = Table::new(["Loop", "Plain, ns", "Probed, ns", "Adds, ns", "Result"]);
    let mut verdicts = Verdicts::default();
    for (name, twins) in loops {
        let mut items: Vec<u32> = (0..ITEMS as u32).map(mix).collect();
        let mut time = |run: Loop| {
            let began = Instant::now();
            run(&mut items);
            began.elapsed().as_secs_f64() * 1e9 / ITEMS as f64
        };
        let times: Vec<_> = (0..rounds).map(|_| twins.map(&mut time)).collect();
        let middle = |twin: usize| median(&times.iter().map(|pair| pair[twin]).collect::<Vec<_>>());
        let (plain, probed) = middle(0).zip(middle(1)).expect("there must be a round");
        let figures = [plain, probed, probed - plain].map(|figure| format!("{figure:.2}"));
        let result = verdicts.judge(probed - plain <= MOST_ADDED);
        table.row([name, &figures[0], &figures[1], &figures[2], result]);
    }
    print!("{table}");
    verdicts.exit_code()
}
