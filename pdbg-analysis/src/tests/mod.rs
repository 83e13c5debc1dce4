//! The analysis on invented traces, whose answers are known exactly.

mod advice;
mod capacity;
mod deadlocks;
mod findings;
mod layers;
mod memory;
mod own_costs;
mod parts;
mod profile;
mod properties;
mod runtimes;
mod stacks;
mod tasks;
mod timeline;
pub mod transactions;
mod waits;
mod windows;
