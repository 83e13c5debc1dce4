//! Runs the programs that use jemalloc.

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> std::process::ExitCode {
    bugs::main(env!("CARGO_BIN_NAME"))
}
