//! The analysis on invented traces, whose answers are known exactly.

mod findings;
mod habits;
pub(super) mod machine;
mod memory;
mod parts;
mod profile;
mod properties;
mod runtimes;
pub(crate) mod scenes;
mod timeline;
pub(crate) mod trace;
pub(super) mod transactions;
mod waits;
