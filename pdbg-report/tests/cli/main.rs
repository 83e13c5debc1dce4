//! Runs `cargo-pdbg` as a user would.
