//! A performance debugger for multithreaded Rust.
