//! Runs the programs that have an allocator of their own.

#[global_allocator]
static ALLOCATOR: bugs::CustomAllocator = bugs::CustomAllocator;

fn main() -> std::process::ExitCode {
    bugs::main(env!("CARGO_BIN_NAME"))
}
