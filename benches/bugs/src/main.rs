//! Runs the programs that use the system's allocator.

fn main() -> std::process::ExitCode {
    bugs::main(env!("CARGO_BIN_NAME"))
}
