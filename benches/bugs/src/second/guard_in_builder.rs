//! A job takes its progress bar from a locked list in the middle of a builder chain, so the guard
//! lives until the chain's last call has done all the work. The fix takes the bar first.

use std::sync::Mutex;

use rayon::prelude::*;

use crate::support::{Corpus, compressed_len};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "guard_in_builder",
    source: Some("rayon#565"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::LockContention],
    functions: &["convert_track"],
    advice: &[
        "outside",
        "out of the lock",
        "drop the guard",
        "release",
        "own statement",
        "before the",
        "shorter",
    ],
    run,
};

const TRACKS: usize = 64;
const TRACK_BLOCKS: usize = 260;

#[derive(Clone, Default)]
struct ProgressBar {
    position: usize,
}

#[derive(Default)]
struct Conversion {
    first_block: usize,
    bar: ProgressBar,
}

impl Conversion {
    fn input(self, track: usize) -> Self {
        Self { first_block: track, ..self }
    }

    fn progress_bar(self, bar: ProgressBar) -> Self {
        Self { bar, ..self }
    }

    fn encode(mut self, corpus: &Corpus) -> u64 {
        let mut written = 0;
        while self.bar.position < TRACK_BLOCKS {
            written += compressed_len(corpus.block(self.first_block + self.bar.position));
            self.bar.position += 1;
        }
        written
    }
}

fn convert_track(track: usize, bars: &Mutex<Vec<ProgressBar>>, corpus: &Corpus) -> u64 {
    Conversion::default()
        .input(track)
        .progress_bar(bars.lock().unwrap().pop().unwrap())
        .encode(corpus)
}

fn convert_with_bar_taken(track: usize, bars: &Mutex<Vec<ProgressBar>>, corpus: &Corpus) -> u64 {
    let bar = bars.lock().unwrap().pop().unwrap();
    Conversion::default().input(track).progress_bar(bar).encode(corpus)
}

fn run(variant: Variant) -> u64 {
    let (bars, corpus) = (Mutex::new(vec![ProgressBar::default(); TRACKS]), Corpus::new());
    let convert = match variant {
        Variant::Flawed => convert_track,
        Variant::Fixed => convert_with_bar_taken,
    };
    (0..TRACKS).into_par_iter().map(|track| convert(track, &bars, &corpus)).sum()
}
