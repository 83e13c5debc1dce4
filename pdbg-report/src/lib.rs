//! The analysis and the report of [pdbg](https://docs.rs/pdbg).
//!
//! The analysis turns a run's records into a [`Report`], and the renderers read only that.

#![forbid(unsafe_code)]

mod budget;
mod input;
mod paths;
mod report;

#[cfg(feature = "budget")]
pub use budget::Budget;
pub use budget::{BudgetError, Outcome};
pub use input::BadInput;
pub use report::*;

#[cfg(feature = "analysis")]
mod analysis;
#[cfg(feature = "render")]
pub mod export;
#[cfg(any(feature = "analysis", feature = "render"))]
mod figures;
#[cfg(feature = "gate")]
pub mod gate;
#[cfg(feature = "render")]
pub mod html;
#[cfg(feature = "render")]
pub mod json;
#[cfg(feature = "analysis")]
mod order;
#[cfg(any(feature = "analysis", feature = "gate"))]
mod remedy;
#[cfg(feature = "render")]
mod target;
#[cfg(feature = "render")]
pub mod text;

#[cfg(feature = "analysis")]
pub use analysis::Analysis;
#[cfg(feature = "render")]
pub use target::Target;
