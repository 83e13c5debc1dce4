//! A performance debugger for multithreaded Rust.

pub use pdbg_sync::sync;
