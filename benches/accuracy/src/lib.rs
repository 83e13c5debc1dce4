//! Programs whose cause of lost time is known, and what a report must say of each.
//!
//! To add one, write a function and give it a row in its module's table. Each is sized to take
//! about half a second on two cores.

pub mod contending;
pub mod healthy;
pub mod kernels;
pub mod planted;
pub mod work;

/// A program that has only one variant.
pub struct Program {
    /// Its name on the command line and in the scorecard.
    pub name: &'static str,
    /// The program itself.
    pub run: fn(),
}

/// A probe's or a function's name without its path.
pub fn last_segment(name: &str) -> &str {
    name.rsplit_once("::").map_or(name, |(_, last)| last)
}
