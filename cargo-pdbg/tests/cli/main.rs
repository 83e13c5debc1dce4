//! Runs `cargo pdbg` as a user would, on the workspace in `tests/project` and on shell commands.

#![cfg(unix)]

mod annotations;
mod benchmarks;
mod commands;
mod files;
mod harness;
mod outputs;
mod pages;
mod pprof;
mod project;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64"),
    target_env = "gnu"
))]
mod recording;
mod repository;
mod revisions;
mod runners;
mod settings;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64"),
    target_env = "gnu"
))]
mod stacks;
mod submodules;
mod watching;
mod workflow;
