//! The instrumented synchronisation types of [pdbg](https://docs.rs/pdbg), which re-exports them.
//!
//! Each is a thin layer over the real primitive, which alone decides who blocks and who wakes.

#![forbid(unsafe_code)]

mod forward;
mod meter;
pub mod sync;
