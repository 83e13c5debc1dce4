//! `program NAME [fixed]` runs one program. Its last line of output is the seconds that it took,
//! which leave out the process's start and pdbg's report.

use std::env;
use std::process::ExitCode;
use std::time::Instant;

use accuracy::planted::{self, Variant};
use accuracy::{Program, contending, healthy};

fn unplanted() -> impl Iterator<Item = &'static Program> {
    healthy::PROGRAMS.iter().chain(planted::LOOKALIKES).chain(contending::PROGRAMS)
}

fn run(arguments: &[String]) -> Option<()> {
    let (name, variant) = match arguments {
        [name] => (name, Variant::Flawed),
        [name, variant] if variant == "fixed" => (name, Variant::Fixed),
        _ => return None,
    };
    match planted::programs().find(|program| program.name == name) {
        Some(program) => (program.run)(variant),
        None if variant == Variant::Fixed => return None,
        None => (unplanted().find(|program| program.name == name)?.run)(),
    }
    Some(())
}

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let began = Instant::now();
    if run(&arguments).is_some() {
        println!("{}", began.elapsed().as_secs_f64());
        return ExitCode::SUCCESS;
    }
    eprintln!("expected one of:");
    planted::programs().for_each(|program| eprintln!("  {} [fixed]", program.name));
    unplanted().for_each(|program| eprintln!("  {}", program.name));
    ExitCode::from(2)
}
