//! Runs the programs that use mimalloc.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    bugs::main(env!("CARGO_BIN_NAME"))
}
