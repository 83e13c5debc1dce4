//! Invented runs for pdbg's tests: the records that the recorder would write, with known answers.

#![expect(missing_docs, reason = "only tests use it")]

pub mod machine;
pub mod scenes;
pub mod simulator;
pub mod stacks;
mod sync_stats;
pub mod trace;
