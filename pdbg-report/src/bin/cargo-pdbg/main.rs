//! `cargo pdbg`: runs a program under pdbg, and renders, checks, compares and merges its reports.

#![deny(unsafe_code)]

mod arguments;
mod artifact;
mod base;
mod cargo;
mod cargo_options;
mod cargo_settings;
mod compare;
mod criterion;
mod failure;
mod files;
mod output;
mod package;
mod page;
mod program;
mod repository;
mod run;
mod runner;
mod saved;
mod scale;
mod signals;

use std::process::ExitCode;

use self::arguments::Action;

fn main() -> ExitCode {
    let result = runner::act().unwrap_or_else(|| match arguments::parse() {
        Action::Run(arguments) => run::run(&arguments),
        Action::Report(arguments) => files::report(&arguments),
        Action::Check(arguments) => files::check(&arguments),
        Action::Compare(arguments) => compare::compare(&arguments),
        Action::Scale(arguments) => scale::scale(&arguments),
        Action::Merge(arguments) => files::merge(&arguments),
    });
    // By now the scratch directories are gone.
    signals::deliver();
    result.unwrap_or_else(|failure| failure.report())
}
