//! `#[probe]` and `scope!` must not change the program, in an enabled build or a disabled one.
//!
//! The lints here are part of the test. `attribute_editions.rs` runs it all again in the older
//! editions, so the code is valid in each.

#![forbid(unsafe_op_in_unsafe_fn)]
#![deny(warnings, clippy::pedantic, clippy::nursery)]
#![allow(clippy::redundant_pub_crate, clippy::uninlined_format_args)]

#[macro_use]
mod harness;

mod closures;
mod functions;
mod futures;
mod generated;
mod lints;
mod names;
mod requests;
mod sites;
mod spy;
mod statements;
