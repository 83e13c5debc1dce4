//! A performance debugger for multithreaded Rust.

mod expansion;

pub use pdbg_macros::probe;

/// What the macros expand to. Not a public interface.
#[doc(hidden)]
pub mod __private {
    pub use crate::expansion::build::*;
    pub use pdbg_macros::transparent_block;
}
