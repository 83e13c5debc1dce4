//! `solver THREADS COUNT MILLIS STATUS` solves, prints the result, and exits with that status.

use std::env;
use std::process::ExitCode;

fn main() -> ExitCode {
    let numbers: Vec<u64> = env::args().skip(1).map(|word| word.parse().unwrap()).collect();
    let [threads, count, millis, status] = numbers[..] else { panic!("four numbers") };
    println!("started in {}", env::var("CARGO_PKG_NAME").unwrap_or_default());
    println!("{}", solver::solve(threads, count, millis));
    ExitCode::from(status as u8)
}
