//! `cargo pdbg`: runs a program under [pdbg](https://docs.rs/pdbg), and renders, checks, compares and
//! merges its reports.
//!
//! This library is for the command's own tests and benchmarks, and may change in any release.

#![deny(unsafe_code)]

mod arguments;
mod base;
mod cargo;
mod commands;
mod criterion;
mod environment;
mod failure;
mod files;
pub mod gate;
mod output;
mod pprof;
mod program;
mod record;
pub mod render;
mod signals;
mod watch;

use std::process::ExitCode;

/// Does what the command line asks, and returns the exit status.
pub fn main() -> ExitCode {
    let result = cargo::runner::act().unwrap_or_else(|| commands::dispatch(arguments::parse()));
    // By now the scratch directories are gone.
    signals::deliver();
    result.unwrap_or_else(|failure| {
        output::remark(&format!("error: {}", failure.message));
        for line in failure.stderr.trim_end().lines() {
            output::remark(&format!("  | {line}"));
        }
        ExitCode::from(2)
    })
}
