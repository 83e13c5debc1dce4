//! A program that only links pdbg.

use pdbg as _;

fn main() {}
