//! `solver THREADS COUNT MILLIS STATUS` solves, prints the result, and exits with that status. With
//! `LEAVES_CHILD` set, it first starts a copy of itself that takes those arguments, and outlives it.

use std::env;
use std::process::ExitCode;

fn main() -> ExitCode {
    let numbers: Vec<u64> = env::args().skip(1).map(|word| word.parse().unwrap()).collect();
    let [threads, count, millis, status] = numbers[..] else { panic!("four numbers") };
    if let Ok(arguments) = env::var("LEAVES_CHILD") {
        let mut child = std::process::Command::new(env::current_exe().unwrap());
        drop(child.args(arguments.split(' ')).env_remove("LEAVES_CHILD").spawn().unwrap());
    }
    println!("started in {}", env::var("CARGO_PKG_NAME").unwrap_or_default());
    println!("{}", solver::solve(threads, count, millis));
    ExitCode::from(status as u8)
}
