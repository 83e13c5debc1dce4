//! Slow async programs, each with its fix and with what a right diagnosis of it says.

mod planted;
mod public;
pub mod support;

use std::time::Duration;

/// Every program, in the batches that are scored apart.
pub const BATCHES: &[Batch] = &[
    Batch { name: "public", programs: public::PROGRAMS },
    Batch { name: "planted", programs: planted::PROGRAMS },
];

/// Programs that are scored together.
pub struct Batch {
    /// The name of its folder.
    pub name: &'static str,
    /// Its programs.
    pub programs: &'static [Program],
}

/// A program, and what a right diagnosis of it says. The answers are model-labelled, from the
/// source and the fix, before any report of the program was seen.
pub struct Program {
    /// Its argument on the command line.
    pub name: &'static str,
    /// The public report, as `project#number`. A planted cause has none.
    pub source: Option<&'static str>,
    /// Its source file, from the root of the workspace.
    pub file: &'static str,
    /// The kinds of finding that name its cause. A healthy program has none.
    pub kinds: &'static [&'static str],
    /// The functions that hold a line to change, or the code that such a line awaits.
    pub functions: &'static [&'static str],
    /// Runs it, and returns the latency of each request. A batch of work may have none.
    pub run: fn(Variant) -> Vec<Duration>,
}

/// Whether a program runs with its fix.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variant {
    /// As it was reported or planted.
    Flawed,
    /// With the fix that was applied or proposed.
    Fixed,
}
