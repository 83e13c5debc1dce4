//! The same as `study`, with every allocation counted.

use std::alloc::System;

#[global_allocator]
static ALLOCATOR: pdbg::Allocator = pdbg::Allocator::new(System);

fn main() -> std::process::ExitCode {
    studies::main()
}
