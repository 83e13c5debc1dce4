//! The benchmark's command line.

use std::num::NonZero;

pub const USAGE: &str =
    "expected [--runs N] [--rates-only] [--reports | --misses] [PART_OF_A_NAME]...";

/// Which reports to print in full.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Show {
    None,
    Misses,
    All,
}

pub struct Options {
    /// Enabled runs of each program, and of each fixed variant.
    pub runs: usize,
    /// Whether to time disabled runs too, for the real speed-ups and the cost of the hooks.
    pub timed: bool,
    pub show: Show,
    words: Vec<String>,
}

impl Options {
    pub fn parse(mut arguments: impl Iterator<Item = String>) -> Result<Self, String> {
        let mut options = Self { runs: 20, timed: true, show: Show::None, words: Vec::new() };
        while let Some(argument) = arguments.next() {
            match argument.as_str() {
                // `cargo bench` adds it.
                "--bench" => {}
                "--runs" => {
                    let runs = arguments.next().and_then(|runs| runs.parse().ok());
                    options.runs =
                        runs.map(NonZero::get).ok_or("`--runs` takes a count above 0")?;
                }
                "--rates-only" => options.timed = false,
                "--reports" => options.show = Show::All,
                "--misses" => options.show = Show::Misses,
                _ if argument.starts_with('-') => {
                    return Err(format!("there is no option `{argument}`"));
                }
                _ => options.words.push(argument),
            }
        }
        Ok(options)
    }

    pub fn chooses(&self, program: &str) -> bool {
        self.words.is_empty() || self.words.iter().any(|word| program.contains(word))
    }
}
