//! Errors are an ordinary outcome in a parallel search, and each captures a backtrace, as anyhow's
//! do under `RUST_BACKTRACE=1`. std takes a global lock for that. The fix is an error without one.

use std::backtrace::Backtrace;

use rayon::prelude::*;

use crate::support::scramble;
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "error_backtraces",
    source: Some("anyhow#380"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::LockContention],
    functions: &["new", "parse_move"],
    advice: &["backtrace", "less often", "call it less", "fewer calls", "avoid"],
    run,
};

const GAMES: u64 = 900;
const MOVES_TRIED: u64 = 400;
const SQUARES: usize = 361;

struct IllegalMove {
    _backtrace: Backtrace,
}

impl IllegalMove {
    fn new(variant: Variant) -> Self {
        let backtrace = match variant {
            Variant::Flawed => Backtrace::force_capture(),
            Variant::Fixed => Backtrace::disabled(),
        };
        Self { _backtrace: backtrace }
    }
}

struct Board([bool; SQUARES]);

impl Board {
    fn parse_move(&self, choice: u64, variant: Variant) -> Result<usize, IllegalMove> {
        let square = choice as usize % SQUARES;
        if self.0[square] { Err(IllegalMove::new(variant)) } else { Ok(square) }
    }

    fn evaluate(&self) -> u64 {
        self.0
            .iter()
            .zip(0..)
            .map(|(&taken, square)| u64::from(taken) * (scramble(square) % 16))
            .sum()
    }
}

fn play_out(game: u64, variant: Variant) -> u64 {
    let (mut board, mut score) = (Board([false; SQUARES]), 0);
    for turn in 0..MOVES_TRIED {
        if let Ok(square) = board.parse_move(scramble(game * MOVES_TRIED + turn), variant) {
            board.0[square] = true;
            score += board.evaluate();
        }
    }
    score
}

fn run(variant: Variant) -> u64 {
    (0..GAMES).into_par_iter().map(|game| play_out(game, variant)).sum()
}
