//! The instrumented locks, channels and threads of [pdbg](https://docs.rs/pdbg), which re-exports
//! them.
//!
//! Each is a thin layer over the real primitive, which alone decides who blocks and who wakes.

#![deny(unsafe_code)]

mod forward;
mod meter;
pub mod parking_lot;
#[cfg(feature = "serde")]
mod serialization;
pub mod sync;
pub mod thread;
