//! `study NAME [naive|tuned]` runs one program.

fn main() -> std::process::ExitCode {
    studies::main()
}
