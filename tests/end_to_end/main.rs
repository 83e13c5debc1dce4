//! Builds the programs in `tests/fixtures`, runs them one at a time, and reads their reports.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod account;
mod blame;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod data;
mod exports;
mod findings;
mod futures;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod hangs;
mod harness;
#[cfg(target_os = "linux")]
mod host;
mod page;
mod profile;
mod requests;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod runtimes;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod tasks;
mod transactions;
mod values;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod windows;
mod wrappers;
