//! Runs `cargo pdbg` as a user would, on the workspace in `tests/project` and on shell commands.

#![cfg(unix)]

mod annotations;
mod commands;
mod files;
mod harness;
mod outputs;
mod pages;
mod project;
mod revisions;
