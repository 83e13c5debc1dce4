//! Builds the programs in `tests/fixtures`, runs them one at a time, and reads their reports.

mod blame;
mod harness;
mod profile;
mod wrappers;
