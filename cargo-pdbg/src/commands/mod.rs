//! The subcommands.

mod annotation_paths;
mod compare;
mod page;
mod record;
mod reports;
mod run;
mod scale;

use std::process::ExitCode;

use crate::arguments::Action;
use crate::failure::Result;

pub fn dispatch(action: Action) -> Result<ExitCode> {
    match action {
        Action::Run(arguments) => run::run(&arguments),
        Action::Record(arguments) => record::record(&arguments),
        Action::Watch(arguments) => {
            crate::watch::follow(&arguments.file, page::source(&arguments.source, None)?)
        }
        Action::Report(arguments) => reports::report(&arguments),
        Action::Check(arguments) => reports::check(&arguments),
        Action::Compare(arguments) => compare::compare(&arguments),
        Action::Scale(arguments) => scale::scale(&arguments),
        Action::Merge(arguments) => reports::merge(&arguments),
    }
}
