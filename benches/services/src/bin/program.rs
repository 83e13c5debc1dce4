//! `program NAME [fix]` runs one program. It prints its wall time and then, if it has requests,
//! their 99th percentile, both in seconds.

use std::env;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use services::{BATCHES, Program, Variant};

fn programs() -> impl Iterator<Item = &'static Program> {
    BATCHES.iter().flat_map(|batch| batch.programs)
}

fn usage() -> ExitCode {
    eprintln!("Usage: program NAME [fix], where NAME is one of:");
    programs().for_each(|program| eprintln!("  {}", program.name));
    ExitCode::from(2)
}

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let (name, variant) = match &arguments[..] {
        [name] => (name, Variant::Flawed),
        [name, fix] if fix == "fix" => (name, Variant::Fixed),
        _ => return usage(),
    };
    let Some(program) = programs().find(|program| program.name == name) else { return usage() };
    let began = Instant::now();
    let latencies = (program.run)(variant);
    println!("{:.6}", began.elapsed().as_secs_f64());
    let latencies: Vec<f64> = latencies.iter().map(Duration::as_secs_f64).collect();
    if let Some(p99) = harness::quantile(&latencies, 0.99) {
        println!("{p99:.6}");
    }
    ExitCode::SUCCESS
}
