//! Builds the programs in `tests/fixtures`, runs them one at a time, and reads their reports.

mod blame;
mod futures;
mod harness;
#[cfg(target_os = "linux")]
mod host;
mod profile;
mod values;
mod wrappers;
