//! Builds the programs in `tests/fixtures`, runs them one at a time, and reads their reports.

#[cfg(target_os = "linux")]
mod account;
mod blame;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod data;
mod exports;
mod findings;
mod futures;
#[cfg(target_os = "linux")]
mod hangs;
mod harness;
#[cfg(target_os = "linux")]
mod host;
mod page;
mod profile;
mod requests;
#[cfg(target_os = "linux")]
mod runtimes;
#[cfg(target_os = "linux")]
mod tasks;
mod transactions;
mod values;
#[cfg(target_os = "linux")]
mod windows;
mod wrappers;
