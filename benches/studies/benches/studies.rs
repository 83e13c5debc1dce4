//! Runs each case study: prints its report, and holds the predicted gain against the measured one.
//!
//! Its arguments choose the studies whose names hold one of them.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use harness::{Pairs, Table, Verdicts, median};
use pdbg::Report;
use pdbg::report::Finding;
use studies::{CLASSIC, Form, Study};

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
const DISABLED: &str = env!("CARGO_BIN_EXE_study");
const RUNS: usize = 5;

fn command(program: impl AsRef<Path>, study: &Study, form: Form) -> Command {
    let mut command = harness::command(program.as_ref());
    command.args([study.name, form.name()]);
    command
}

/// The reports of some enabled runs. The text of the first is printed.
fn record(enabled: &PathBuf, study: &Study, form: Form, runs: usize) -> Vec<Report> {
    let run = |number| {
        let (finished, report) = harness::run_recorded(&mut command(enabled, study, form), SCRATCH);
        if number == 0 {
            println!("\n{} {}:\n\n```text\n{}```", study.name, form.name(), finished.stderr);
        }
        report.expect("the program is enabled")
    };
    (0..runs).map(run).collect()
}

fn leads_to_cause<'a>(report: &'a Report, study: &Study) -> Option<&'a Finding> {
    report.findings.first().filter(|first| {
        let texts = [&first.probe, &first.subject, &first.message];
        study.kinds.contains(&first.kind) && texts.iter().any(|text| text.contains(study.cause))
    })
}

/// Compute, memory, sync and the rest, in percent of the time that was not idle.
fn shares(report: &Report) -> [String; 4] {
    let time = &report.time;
    let rest = time.blocked_ns + time.preempted_ns;
    [time.compute_ns, time.memory_ns.unwrap_or(0), time.sync_ns - report.idle_ns, rest].map(
        |part| format!("{:.0}%", 100.0 * part as f64 / (time.total_ns() - report.idle_ns) as f64),
    )
}

fn main() -> ExitCode {
    let enabled = harness::build_enabled(env!("CARGO_MANIFEST_PATH"), "study", SCRATCH);
    let mut verdicts = Verdicts::default();
    let mut gains = Table::new([
        "Study",
        "First finding",
        "Leads to the cause",
        "Predicted",
        "Range",
        "Naive, s",
        "Tuned, s",
        "Measured",
        "Result",
    ]);
    let mut profiles = Table::new(["Program", "Compute", "Memory", "Sync", "Off the CPU"]);
    for study in studies::studies().filter(|study| harness::is_chosen(study.name)) {
        let naive = record(&enabled, study, Form::Naive, RUNS);
        let tuned = record(&enabled, study, Form::Tuned, 1);
        let right: Vec<_> = naive.iter().filter_map(|run| leads_to_cause(run, study)).collect();
        let predicted = median(&right.iter().filter_map(|first| first.speedup).collect::<Vec<_>>());

        let [low, high] = [0, 1].map(|end| {
            let ends = right.iter().filter_map(|first| Some(first.speedup_range?[end]));
            median(&ends.collect::<Vec<_>>())
        });

        let mut commands = Form::ALL.map(|form| command(DISABLED, study, form));
        let [before, after] = commands.each_mut().map(|command| harness::run(command).stdout);
        assert_eq!(before, after, "the two forms of {} give different answers", study.name);
        let pairs = Pairs::run(commands, RUNS, |finished| finished.wall.as_secs_f64());
        let [before, after] = pairs.medians().map(|seconds| format!("{seconds:.2}"));
        gains.row([
            study.name,
            naive[0].findings.first().map_or("none", |first| first.kind.name()),
            &format!("{} of {RUNS}", right.len()),
            &predicted.map_or("-".to_owned(), |gain| format!("{gain:.2}")),
            &low.zip(high).map_or("-".to_owned(), |(low, high)| format!("{low:.2} to {high:.2}")),
            &before,
            &after,
            &format!("{:.2}", pairs.ratio_quartiles()[1]),
            verdicts.judge(2 * right.len() > RUNS),
        ]);
        if CLASSIC.iter().any(|classic| classic.name == study.name) {
            for (form, report) in Form::ALL.into_iter().zip([&naive[0], &tuned[0]]) {
                let [compute, memory, sync, rest] = &shares(report);
                let name = format!("{}, {}", study.name, form.name());
                profiles.row([&name, compute, memory, sync, rest]);
            }
        }
    }
    print!("{gains}{profiles}");
    verdicts.exit_code()
}
