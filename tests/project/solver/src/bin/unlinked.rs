//! Depends on pdbg, and never names it.

fn main() {}
