//! Whole programs for two cores. Each case study has a naive form, and a tuned one that gives the
//! same answer after the edit that its report suggests.
//!
//! Their functions carry hotpath's attribute beside pdbg's. Each is inert without its feature.

mod classic;
mod loads;
mod published;
mod service;
mod team;

use std::env;
use std::hint::black_box;
use std::process::ExitCode;
use std::time::Instant;

use pdbg::report::FindingKind;

/// Which form of a case study to run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// As it would be written first.
    Naive,
    /// With the remedy.
    Tuned,
}

impl Form {
    /// Both, in that order.
    pub const ALL: [Self; 2] = [Self::Naive, Self::Tuned];

    /// Its word on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Naive => "naive",
            Self::Tuned => "tuned",
        }
    }
}

/// A digest of a program's result.
pub type Answer = u64;

/// A program with a flaw, and what its report should say.
pub struct Study {
    /// Its name on the command line.
    pub name: &'static str,
    /// The program.
    pub run: fn(Form) -> Answer,
    /// The kinds of finding that describe the flaw.
    pub kinds: &'static [FindingKind],
    /// The first finding must name this, which is where the cause lies.
    pub cause: &'static str,
}

/// A program that only adds to the kinds of work that the overhead is measured on.
pub struct Load {
    /// Its name on the command line.
    pub name: &'static str,
    /// The program.
    pub run: fn() -> Answer,
}

pub use classic::CLASSIC;
pub use loads::{ALLOCATING, LOCKING};

/// Every case study.
pub fn studies() -> impl Iterator<Item = &'static Study> {
    published::PUBLISHED.iter().chain(CLASSIC).chain([&service::SERVICE])
}

fn loads() -> impl Iterator<Item = &'static Load> {
    ALLOCATING.iter().chain(LOCKING)
}

fn run(arguments: &[&str]) -> Option<Answer> {
    match *arguments {
        [service::CLIENTS, address] => Some(service::clients(address)),
        [name] => loads().find(|load| load.name == name).map(|load| (load.run)()),
        [name, form] => {
            let form = Form::ALL.into_iter().find(|known| known.name() == form)?;
            studies().find(|study| study.name == name).map(|study| (study.run)(form))
        }
        _ => None,
    }
}

/// Runs the program that the command line names, and prints its answer. With `SIZE` set, it prints
/// the nanoseconds that it took instead.
pub fn main() -> ExitCode {
    #[cfg(feature = "hotpath")]
    let _guard = hotpath::HotpathGuardBuilder::new("main").output_path("/dev/null").build();
    // It samples as often as pdbg does on most kernels, and skips what its manual says it cannot unwind in.
    #[cfg(feature = "pprof")]
    let _guard = pprof::ProfilerGuardBuilder::default()
        .frequency(250)
        .blocklist(&["libc", "libgcc", "pthread", "vdso"])
        .build()
        .expect("nothing else has its signal");
    let arguments: Vec<String> = env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let began = Instant::now();
    if let Some(answer) = black_box(run(&arguments)) {
        println!("{}", team::SIZE.map_or(answer, |_| began.elapsed().as_nanos() as u64));
        return ExitCode::SUCCESS;
    }
    eprintln!("expected one of:");
    studies().for_each(|study| eprintln!("  {} naive|tuned", study.name));
    loads().for_each(|load| eprintln!("  {}", load.name));
    ExitCode::from(2)
}
