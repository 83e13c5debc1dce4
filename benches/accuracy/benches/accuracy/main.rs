//! Scores pdbg's reports against programs whose truth is known, and prints the result as Markdown.
//!
//! Words on the command line choose the programs whose names contain one, and `--reports` prints
//! the full text of every report. The exit status is 1 if a target is missed.

mod judge;
mod runs;

use std::process::ExitCode;
use std::{env, thread};

use accuracy::planted::{self, Culprit, Planted, Waits};
use accuracy::{Program, contending, healthy};
use harness::{Table, Verdicts, median};
use pdbg::Report;

use crate::runs::{Builds, Pairs};

/// Odd, so that the runs always have a majority.
const ENABLED_RUNS: usize = 3;
const FIX_PAIRS: usize = 5;
const HOOK_PAIRS: usize = 21;

/// Over a half, so a cause that reaches it also comes first.
const LEAST_BLAME: f64 = 0.8;
const MOST_ERROR: f64 = 0.1;
const MOST_HOOK_COST: f64 = 0.03;

/// How many runs passed a test, and a run on the side that most were on.
struct Vote<'a> {
    passes: usize,
    carried: bool,
    typical: &'a Report,
}

impl<'a> Vote<'a> {
    fn new(reports: &'a [Report], test: impl Fn(&Report) -> bool) -> Self {
        let (passed, failed): (Vec<_>, Vec<_>) = reports.iter().partition(|report| test(report));
        let carried = passed.len() > failed.len();
        Self { passes: passed.len(), carried, typical: if carried { passed[0] } else { failed[0] } }
    }

    fn count(&self) -> String {
        format!("{} of {ENABLED_RUNS}", self.passes)
    }

    fn first_finding(&self) -> String {
        judge::describe(self.typical.findings.first())
    }
}

fn percent(share: f64) -> String {
    format!("{:+.1}%", share * 100.0)
}

fn planted_row(planted: &Planted, builds: &Builds, verdicts: &mut Verdicts) -> [String; 10] {
    let (flawed, fixed) = ([planted.name], [planted.name, "fixed"]);
    let reports = builds.reports(&flawed, ENABLED_RUNS);
    let right = Vote::new(&reports, |report| {
        report.findings.first().is_some_and(|first| judge::is_planted(first, planted))
    });
    let median_of = |figure: &dyn Fn(&Report) -> Option<f64>| {
        median(&reports.iter().filter_map(figure).collect::<Vec<_>>())
    };
    let blame = match planted.waits {
        Waits::Nobody => None,
        _ => median_of(&|report| Some(judge::blame(report, planted))),
    };
    let predicted = median_of(&|report| judge::prediction(report, planted));

    let mut after_fix = builds.reports(&fixed, 1).into_iter().flat_map(|report| report.findings);
    let remains = after_fix.any(|finding| judge::is_planted(&finding, planted));

    let pairs = Pairs::run([builds.disabled(&flawed), builds.disabled(&fixed)], FIX_PAIRS);
    let [low, real, high] = pairs.ratio_quartiles();
    let error = predicted.map(|predicted| predicted / real - 1.0);

    let targets = [
        ("finding", right.carried),
        ("blame", blame.is_none_or(|blame| blame >= LEAST_BLAME)),
        ("prediction", error.is_some_and(|error| error.abs() <= MOST_ERROR)),
        ("once fixed", !remains),
    ];
    let missed: Vec<_> = targets.iter().filter(|(_, met)| !met).map(|(name, _)| *name).collect();
    let verdict = verdicts.judge(missed.is_empty());
    [
        planted.name.to_owned(),
        match planted.culprit {
            Culprit::Probe(name) => format!("`{name}`"),
            Culprit::Function(name) => format!("`{name}` (no probe)"),
        },
        right.first_finding(),
        right.count(),
        blame.map_or("no wait".to_owned(), |blame| format!("{:.1}%", blame * 100.0)),
        predicted.map_or("none".to_owned(), |predicted| format!("{predicted:.2}")),
        format!("{real:.2} ({low:.2} to {high:.2})"),
        error.map_or("-".to_owned(), percent),
        if remains { "remains" } else { "gone" }.to_owned(),
        if missed.is_empty() {
            verdict.to_owned()
        } else {
            format!("{verdict}: {}", missed.join(", "))
        },
    ]
}

fn healthy_row(program: &Program, builds: &Builds, verdicts: &mut Verdicts) -> [String; 4] {
    let reports = builds.reports(&[program.name], ENABLED_RUNS);
    let clean = Vote::new(&reports, |report| report.findings.is_empty());
    let verdict = verdicts.judge(clean.carried);
    [program.name.to_owned(), clean.first_finding(), clean.count(), verdict.to_owned()]
}

fn hooks_row(program: &Program, builds: &Builds, verdicts: &mut Verdicts) -> [String; 7] {
    let name = [program.name];
    // Hooks that saw nothing would cost nothing, so they must be shown to work as well.
    let objects = builds.reports(&name, 1).into_iter().flat_map(|report| report.objects);
    let hidden = objects.filter(|object| object.kind == pdbg::report::ObjectKind::Hidden);
    let waits: u64 = hidden.map(|object| object.waits).sum();

    let pairs = Pairs::run([builds.enabled(&name), builds.disabled(&name)], HOOK_PAIRS);
    let [enabled, disabled] = pairs.medians();
    let [low, cost, high] = pairs.ratio_quartiles().map(|ratio| ratio - 1.0);
    [
        program.name.to_owned(),
        harness::grouped(waits),
        format!("{:.0}", disabled * 1e3),
        format!("{:.0}", enabled * 1e3),
        percent(cost),
        format!("{} to {}", percent(low), percent(high)),
        verdicts.judge(waits > 0 && cost <= MOST_HOOK_COST).to_owned(),
    ]
}

/// A table under its caption, or nothing if it has no rows.
fn section<const N: usize>(
    caption: &str,
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let mut table = Table::new(header);
    rows.for_each(|row| table.row(row.each_ref().map(String::as_str)));
    let table = table.to_string();
    if table.is_empty() { table } else { format!("\n{caption}\n{table}") }
}

fn scorecard(builds: &Builds, chosen: impl Fn(&str) -> bool, verdicts: &mut Verdicts) -> String {
    let start = |name: &str| chosen(name).then(|| eprintln!("running {name}")).is_some();
    let planted = section(
        &format!(
            "Planted causes. Targets: the first finding is right in most runs, the culprit has at \
             least {:.0}% of the blame,\nthe predicted speed-up is within {:.0}% of the real one \
             (median and quartiles of {FIX_PAIRS} pairs), and the fix\nends the finding. Where there \
             is no wait to blame, the finding's probe stands for the blame.",
            LEAST_BLAME * 100.0,
            MOST_ERROR * 100.0,
        ),
        [
            "Program",
            "Culprit",
            "First finding",
            "Right",
            "Blame",
            "Predicted",
            "Real",
            "Error",
            "Once fixed",
            "Result",
        ],
        planted::programs()
            .filter(|row| start(row.name))
            .map(|row| planted_row(row, builds, verdicts)),
    );
    let programs = healthy::PROGRAMS.iter().filter(|program| start(program.name));
    let healthy = section(
        "Healthy programs. Target: no finding in most runs.",
        ["Program", "First finding", "Runs with none", "Result"],
        programs.map(|program| healthy_row(program, builds, verdicts)),
    );
    let programs = contending::PROGRAMS.iter().filter(|program| start(program.name));
    let hooks = section(
        &format!(
            "The cost of the hooks. Target: they see waits, and add at most {:.0}% (median of \
             {HOOK_PAIRS} pairs).",
            MOST_HOOK_COST * 100.0,
        ),
        ["Program", "Waits seen", "Disabled, ms", "Enabled, ms", "Adds", "Quartiles", "Result"],
        programs.map(|program| hooks_row(program, builds, verdicts)),
    );
    planted + &healthy + &hooks
}

fn main() -> ExitCode {
    // `cargo bench` adds `--bench`.
    let arguments = env::args().skip(1).filter(|argument| argument != "--bench");
    let (options, words): (Vec<_>, Vec<_>) = arguments.partition(|word| word.starts_with('-'));
    if let Some(unknown) = options.iter().find(|option| *option != "--reports") {
        eprintln!("there is no option `{unknown}`: expected [--reports] [PART_OF_A_NAME]...");
        return ExitCode::from(2);
    }
    let builds = Builds::new(!options.is_empty());
    let cores = thread::available_parallelism().map_or(1, usize::from);
    if cores != 2 {
        eprintln!("the programs are made for 2 cores, not {cores}: try `taskset -c 0,1`");
    }

    let mut verdicts = Verdicts::default();
    let chosen = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));
    let scorecard = scorecard(&builds, chosen, &mut verdicts);
    if scorecard.is_empty() {
        eprintln!("no program's name contains `{}`", words.join("` or `"));
        return ExitCode::from(2);
    }
    print!("{scorecard}");
    verdicts.exit_code()
}
