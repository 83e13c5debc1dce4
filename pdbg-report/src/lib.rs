//! The report of [pdbg](https://docs.rs/pdbg), which is also its saved format; its renderers; budgets;
//! and the settings that ask for them.
//!
//! Every enabled program compiles this crate, so its code is written to compile quickly: loops in
//! place of iterator chains, `dyn` in place of generics, and one copy of a sort and of a map.

#![forbid(unsafe_code)]

/// `write!` to a `String`, which cannot fail.
#[cfg(feature = "render")]
macro_rules! append {
    ($text:expr, $($format:tt)*) => {
        _ = std::fmt::Write::write_fmt(&mut $text, format_args!($($format)*))
    };
}

mod budget;
pub mod figures;
pub mod input;
pub mod paths;
pub mod ranking;
pub mod remedy;
mod report;

pub use budget::{BudgetError, Outcome};
pub use input::BadInput;
pub use report::*;

#[cfg(feature = "render")]
mod escape;
#[cfg(feature = "render")]
pub mod export;
#[cfg(feature = "render")]
pub mod html;
#[cfg(feature = "render")]
mod interner;
#[cfg(feature = "render")]
pub mod json;
#[cfg(feature = "render")]
mod output_target;
#[cfg(feature = "render")]
mod rows;
#[cfg(feature = "render")]
pub mod settings;
#[cfg(feature = "render")]
pub mod stack_tree;
#[cfg(feature = "render")]
pub mod text;

#[cfg(feature = "render")]
pub use self::{budget::Budget, output_target::OutputTarget};
