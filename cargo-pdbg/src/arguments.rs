//! The command line, and its help.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};

const EXIT_STATUS_HELP: &str = "Exit status: 0 passes, 1 fails, 2 is bad input.";

/// Runs a program under pdbg, and renders, checks, compares and merges its reports.
#[derive(Parser)]
#[command(name = "cargo-pdbg", bin_name = "cargo pdbg", version, after_help = EXIT_STATUS_HELP)]
struct CommandLine {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
pub enum Action {
    /// Build optimised and with line tables, then run. The package need not depend on pdbg
    #[command(after_help = "\
The report goes to standard error, and is saved as target/pdbg/report.json unless PDBG_JSON is set.
The exit status is the program's, or 2 if it could not be built.

Examples:
  cargo pdbg run
  cargo pdbg run --open
  cargo pdbg run --watch
  cargo pdbg run --example solver -- input.txt
  cargo pdbg run --bench parsing")]
    Run(Run),
    /// Profile a program that is already built, with no edits
    #[command(after_help = "\
The report goes to standard error, and every PDBG_* setting applies. A command that runs several
processes gives one report. Standard input and output, signals and the exit status are the program's.

Examples:
  cargo pdbg record -- ./target/release/solver input.txt
  cargo pdbg record --open -- rg needle /usr/include
  PDBG_JSON=report.json cargo pdbg record -- ./run-all.sh")]
    Record(Record),
    /// Show a running program's report live, in the terminal
    #[command(after_help = "\
The view follows the file as PDBG_EVERY rewrites it, and waits if it is not there yet. In a pipe, it
prints each new report's first screen.

Example:
  PDBG_JSON=live.json PDBG_EVERY=1s PDBG_WINDOW=30s ./server &
  cargo pdbg watch live.json")]
    Watch(Watch),
    /// Render a saved report
    #[command(after_help = "\
Examples:
  cargo pdbg report target/pdbg/report.json --format full
  cargo pdbg report target/pdbg/report.json --format html --output report.html
  cargo pdbg report target/pdbg/report.json --format folded | inferno-flamegraph >flame.svg")]
    Report(Render),
    /// Check saved reports against a budget
    #[command(after_help = r#"A budget:
  [run]
  max_sync_share = 0.2
  deny = ["false-sharing"]

  [probe."solver::relax"]
  max_calls = 200
  max_p99 = "5ms"

  [object."journal"]
  max_acquisitions = 1000

Exit status: 0 within budget, 1 over it, 2 for bad input or a budget that could never fire."#)]
    Check(Check),
    /// Judge whether a change is slower, and say why
    #[command(
        override_usage = "\
cargo pdbg compare [OPTIONS] BASE.json NEW.json
       cargo pdbg compare [OPTIONS] --base-cmd CMD --new-cmd CMD
       cargo pdbg compare [OPTIONS] --base-rev REV [CARGO'S ARGUMENTS] [-- PROGRAM'S ARGUMENTS]",
        after_help = "\
Commands and revisions are run in pairs, in random order, until the slow-down is surely over or under
the threshold. They need not use pdbg. Two saved reports, or two of criterion's directories, are called
slower only where a count or a share bears out their times.

Examples:
  cargo pdbg compare --base-rev origin/main --bin solver -- input.txt
  cargo pdbg compare --base-cmd './old input.txt' --new-cmd './new input.txt'
  cargo pdbg compare yesterday.json today.json

Exit status: 0 passes, 1 is slower, 2 is bad input or a command that failed. An inconclusive result
gives 1 if its slow-down is over twice the threshold, or over 75% between saved reports, and else 0."
    )]
    Compare(Compare),
    /// Run at several thread counts, and say what grows
    #[command(after_help = "\
Each count replaces {threads} in the program's arguments, and is put in RAYON_NUM_THREADS. The program
should do the same job at every count.

Examples:
  cargo pdbg scale --threads 1,2,4 --bin solver -- --workers {threads}
  cargo pdbg scale --threads 1,2,4 --cmd './solver --workers {threads}'")]
    Scale(Scale),
    /// Make one report from those of many processes
    #[command(after_help = "\
Counts and times are summed, as if the runs had followed each other.

Example:
  mkdir reports && PDBG_JSON=$PWD/reports/{pid}.json cargo test --features pdbg/enabled
  cargo pdbg merge reports/*.json --output all.json")]
    Merge(Merge),
}

#[derive(Args)]
pub struct Run {
    /// Also write the report as a page, and show it with BROWSER or the system's browser
    #[arg(long)]
    pub open: bool,
    /// Show the last 30 seconds live while the program runs
    #[arg(long)]
    pub watch: bool,
    #[command(flatten)]
    pub source: SourceOptions,
    /// Arguments for `cargo run`, then `--` and those for the program
    #[arg(value_name = "ARGUMENTS")]
    pub rest: Vec<OsString>,
}

#[derive(Args)]
pub struct Record {
    /// Also write the report as a page, and show it with BROWSER or the system's browser
    #[arg(long)]
    pub open: bool,
    /// Show the last 30 seconds live while the program runs
    #[arg(long)]
    pub watch: bool,
    #[command(flatten)]
    pub source: SourceOptions,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct Watch {
    /// A report, as PDBG_JSON writes it
    pub file: PathBuf,
    #[command(flatten)]
    pub source: SourceOptions,
}

/// Where a page's source lines come from.
#[derive(Args)]
pub struct SourceOptions {
    /// Leave source lines out of the page, as PDBG_SOURCE=none does
    #[arg(long)]
    pub no_source: bool,
    /// Take the page's source lines from below this directory [default: the workspace]
    #[arg(long = "source", value_name = "DIR", conflicts_with = "no_source")]
    pub directory: Option<PathBuf>,
}

#[derive(Args)]
pub struct Render {
    /// A report, as PDBG_JSON writes it
    pub file: PathBuf,
    /// What to make of it
    #[arg(long, short, value_enum, default_value = "summary", ignore_case = true)]
    pub format: Format,
    /// Write to this file, and not to standard output
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub source: SourceOptions,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// The first screen, as text
    #[value(alias = "text")]
    Summary,
    /// Every thread, call, probe, object and wait, as text
    Full,
    /// One page for a browser, with every view
    Html,
    /// The report itself, in this version's format
    Json,
    /// The longest calls and waits, with arrows, for Perfetto or Chrome DevTools
    #[value(alias = "trace", alias = "chrome-trace", alias = "perfetto")]
    Chrome,
    /// Stacks for a flame graph
    #[value(alias = "folded-stacks", alias = "collapsed")]
    Folded,
    /// Stacks on and off the CPU, for `go tool pprof`, Pyroscope and Parca
    Pprof,
    /// The first screen, for a job's summary or a comment
    #[value(alias = "md")]
    Markdown,
    /// An annotation for each finding, for GitHub Actions
    #[value(alias = "annotations", alias = "github-annotations")]
    Github,
    /// The Bencher Metric Format
    #[value(alias = "bmf", alias = "bencher-json")]
    Bencher,
    /// Prometheus's text format
    Prometheus,
}

/// How to write a verdict.
#[derive(Clone, Copy, ValueEnum)]
pub enum VerdictFormat {
    /// For a terminal or a log
    Text,
    /// For a job's summary or a comment
    #[value(alias = "md")]
    Markdown,
    /// Annotations for GitHub Actions
    #[value(alias = "annotations", alias = "github-annotations")]
    Github,
}

#[derive(Args)]
pub struct Check {
    /// Reports, as PDBG_JSON writes them. Each must pass
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The limits
    #[arg(long, short, value_name = "FILE", default_value = "pdbg.toml")]
    pub budget: PathBuf,
    /// How to write the outcome
    #[arg(long, short, value_enum, default_value = "text", ignore_case = true)]
    pub format: VerdictFormat,
}

#[derive(Args)]
pub struct Compare {
    /// The shell command that runs the old version
    #[arg(long, value_name = "CMD", requires = "new_cmd", conflicts_with_all = ["base_rev", "rest"])]
    pub base_cmd: Option<String>,
    /// The shell command that runs the new version
    #[arg(long, value_name = "CMD", requires = "base_cmd", conflicts_with_all = ["base_rev", "rest"])]
    pub new_cmd: Option<String>,
    /// Build this git revision, away from the work tree, and compare the work tree with it
    #[arg(long, value_name = "REV")]
    pub base_rev: Option<String>,
    /// The slow-down that fails, as 5% or 0.05
    #[arg(long, value_name = "SHARE", default_value = "5%", value_parser = share)]
    pub threshold: f64,
    /// Start no pair of runs after this long [default: 3m, or 15m while a large regression is in
    /// doubt, or 24 pairs if they take longer]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub time_limit: Option<Duration>,
    /// Fail every comparison that is inconclusive
    #[arg(long)]
    pub strict: bool,
    /// Also write the result to this file, as JSON
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Also write the result to this file, as a page for a browser
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    #[command(flatten)]
    pub source: SourceOptions,
    /// How to write the verdict
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    pub format: VerdictFormat,
    /// The two reports, or with --base-rev, arguments as for `cargo pdbg run`
    #[arg(value_name = "ARGUMENTS")]
    pub rest: Vec<OsString>,
}

#[derive(Args)]
pub struct Scale {
    /// The thread counts [default: 1, 2, 4 and so on, up to the number of cores]
    #[arg(long, value_name = "N,N", value_delimiter = ',', value_parser = positive)]
    pub threads: Vec<u32>,
    /// How often to run at each count. The run of median length is shown
    #[arg(long, value_name = "N", default_value = "3", value_parser = positive)]
    pub runs: u32,
    /// Run this shell command, and build nothing
    #[arg(long, value_name = "CMD", conflicts_with = "rest")]
    pub cmd: Option<String>,
    /// Also save the report of the most threads, with the speed-ups and the extra work in it
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Also write the speed-up curve and that report to this file, as a page for a browser
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    #[command(flatten)]
    pub source: SourceOptions,
    /// Arguments as for `cargo pdbg run`
    #[arg(value_name = "ARGUMENTS")]
    pub rest: Vec<OsString>,
}

#[derive(Args)]
pub struct Merge {
    /// Reports, as PDBG_JSON writes them
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Write the JSON to this file, and not to standard output
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let share = match text.trim().strip_suffix('%') {
        Some(percent) => percent.trim().parse().ok().map(|percent: f64| percent / 100.0),
        None => text.trim().parse().ok().filter(|&fraction| fraction < 1.0),
    };
    share
        .filter(|share| share.is_finite() && *share > 0.0)
        .ok_or("write a share above zero, as 5% or 0.05")
}

fn positive(text: &str) -> Result<u32, &'static str> {
    text.trim().parse().ok().filter(|&number| number > 0).ok_or("write a whole number, 1 or more")
}

/// Reads the command line. On a mistake, or for help, it ends the process.
pub fn parse() -> Action {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    // Cargo passes the name that it was called by.
    if words.get(1).is_some_and(|word| word == "pdbg") {
        words.remove(1);
    }
    CommandLine::parse_from(own_options_first(words)).action
}

/// A word up to any `=`.
pub fn option_name(word: &OsStr) -> String {
    word.to_string_lossy().split('=').next().unwrap_or_default().to_owned()
}

/// For a command that builds, puts our options before a `--` and all else after it. So cargo's
/// arguments need not be known here, and may stand among ours.
fn own_options_first(words: Vec<OsString>) -> Vec<OsString> {
    let before_separator = || words.iter().take_while(|word| *word != "--");
    let has = |option| before_separator().any(|word| option_name(word) == option);
    let mut line = CommandLine::command();
    line.build();
    let command = words.get(1).and_then(|name| line.find_subcommand(name));
    let Some(command) = command.filter(|command| match command.get_name() {
        "run" => true,
        "scale" => !has("--cmd"),
        "compare" => has("--base-rev"),
        _ => false,
    }) else {
        return words;
    };

    let mut words = words.into_iter();
    let mut own: Vec<OsString> = words.by_ref().take(2).collect();
    let mut rest = Vec::new();
    while let Some(word) = words.next() {
        let name = option_name(&word);
        let option = command.get_arguments().find(|option| {
            option.get_long().is_some_and(|long| name == format!("--{long}"))
                || option.get_short().is_some_and(|short| name == format!("-{short}"))
        });
        match option {
            Some(option) => {
                let value_follows = option.get_action().takes_values() && word == *name;
                own.push(word);
                own.extend(words.by_ref().take(usize::from(value_follows)));
            }
            None if word == "--" => rest.extend([word].into_iter().chain(words.by_ref())),
            None => rest.push(word),
        }
    }
    own.into_iter().chain(["--".into()]).chain(rest).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cargo_s_arguments_may_stand_among_ours() {
        let words = "cargo-pdbg scale --bin a --threads 1,2 -p b --runs=1 -- --threads {threads} --cmd -- -h";
        let line = CommandLine::try_parse_from(own_options_first(
            words.split(' ').map(Into::into).collect(),
        ));
        let Action::Scale(scale) = line.unwrap().action else { panic!("another command") };
        assert_eq!((scale.threads, scale.runs), (vec![1, 2], 1));
        assert_eq!(
            scale.rest.join(" ".as_ref()),
            "--bin a -p b -- --threads {threads} --cmd -- -h"
        );
    }

    #[test]
    fn a_threshold_is_never_guessed_at() {
        assert_eq!(["5%", " 5 %", "0.05"].map(share), [Ok(0.05); 3]);
        assert!(["5", "0", "-1%", "inf%", "NaN", ""].iter().all(|text| share(text).is_err()));
    }
}
