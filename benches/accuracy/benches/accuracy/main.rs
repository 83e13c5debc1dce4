//! Scores pdbg's reports against programs whose truth is known, and prints the result as Markdown.
//!
//! The exit status is 1 if a target is missed. docs/accuracy.md describes the options.

mod judge;
mod options;
mod rates;
mod runs;

use std::process::ExitCode;
use std::{env, thread};

use accuracy::planted::{self, Culprit, Planted, Waits};
use accuracy::{Program, contending, healthy};
use harness::{Pairs, Table, Verdicts, median};
use pdbg::Report;

use crate::options::Options;
use crate::rates::{LEAST_CLEAN, LEAST_RIGHT, Rates};
use crate::runs::{Builds, seconds};

const FIX_PAIRS: usize = 5;
const HOOK_PAIRS: usize = 21;

/// Over a half, so a cause that reaches it also comes first.
const LEAST_BLAME: f64 = 0.8;
const MOST_ERROR: f64 = 0.1;
const LEAST_IN_RANGE: f64 = 0.8;
const MOST_HOOK_COST: f64 = 0.03;

struct Scorecard<'a> {
    options: &'a Options,
    builds: Builds,
    rates: Rates,
    /// For each timed program, whether its range held the real gain.
    ranges: Vec<bool>,
    verdicts: Verdicts,
}

fn percent(share: f64) -> String {
    format!("{:+.1}%", share * 100.0)
}

impl Scorecard<'_> {
    fn planted_row(&mut self, planted: &Planted) -> [String; 10] {
        let Self { options, builds, rates, ranges, verdicts } = self;
        let (flawed, fixed) = ([planted.name], [planted.name, "fixed"]);
        let right = builds.trial(&flawed, options, |report| {
            report.findings.first().is_some_and(|first| judge::is_planted(first, planted))
        });
        let clean = builds.trial(&fixed, options, judge::is_healthy);
        rates.add(Some(planted.kind), planted.name, &right);
        rates.add(None, &fixed.join(" "), &clean);

        let median_of = |figure: &dyn Fn(&Report) -> Option<f64>| {
            median(&right.reports().filter_map(figure).collect::<Vec<_>>())
        };
        let blame = match planted.waits {
            Waits::Nobody => None,
            _ => median_of(&|report| Some(judge::blame(report, planted))),
        };
        let predicted = median_of(&|report| judge::finding(report, planted)?.speedup);
        let [low, high] = [0, 1].map(|end| {
            median_of(&|report| Some(judge::finding(report, planted)?.speedup_range?[end]))
        });
        let range = low.zip(high);
        let real = options.timed.then(|| {
            let commands = [builds.disabled(&flawed), builds.disabled(&fixed)];
            Pairs::run(commands, FIX_PAIRS, seconds).ratio_quartiles()
        });
        let error = predicted.zip(real).map(|(predicted, [_, real, _])| predicted / real - 1.0);

        let is_in_range = real.map(|[_, real, _]| {
            range.is_some_and(|(low, high)| {
                (low * (1.0 - MOST_ERROR)..=high * (1.0 + MOST_ERROR)).contains(&real)
            })
        });
        ranges.extend(is_in_range);

        let targets = [
            ("finding", right.mostly_passed()),
            ("blame", blame.is_none_or(|blame| blame >= LEAST_BLAME)),
            ("no prediction", predicted.is_some() || !judge::is_replayed(planted)),
            (
                "prediction",
                !judge::is_replayed(planted) || error.is_none_or(|error| error.abs() <= MOST_ERROR),
            ),
            ("once fixed", clean.mostly_passed()),
        ];
        let missed: Vec<_> =
            targets.iter().filter(|(_, met)| !met).map(|(name, _)| *name).collect();
        let verdict = verdicts.judge(missed.is_empty());
        let or_dash = |cell: Option<String>| cell.unwrap_or("-".to_owned());
        [
            planted.name.to_owned(),
            match planted.culprit {
                Culprit::Probe(name) => format!("{} `{name}`", planted.kind.name()),
                Culprit::Function(name) => format!("{} `{name}` (no probe)", planted.kind.name()),
            },
            right.describe(),
            or_dash(blame.map(|blame| format!("{:.1}%", blame * 100.0))),
            or_dash(predicted.map(|predicted| format!("{predicted:.2}"))),
            or_dash(range.map(|(low, high)| {
                let mark = if is_in_range == Some(false) { " (off)" } else { "" };
                format!("{low:.2} to {high:.2}{mark}")
            })),
            or_dash(real.map(|[low, real, high]| format!("{real:.2} ({low:.2} to {high:.2})"))),
            or_dash(error.map(percent)),
            clean.describe(),
            if missed.is_empty() {
                verdict.to_owned()
            } else {
                format!("{verdict}: {}", missed.join(", "))
            },
        ]
    }

    fn healthy_row(&mut self, program: &Program) -> [String; 3] {
        let clean = self.builds.trial(&[program.name], self.options, judge::is_healthy);
        self.rates.add(None, program.name, &clean);
        let verdict = self.verdicts.judge(clean.mostly_passed());
        [program.name.to_owned(), clean.describe(), verdict.to_owned()]
    }

    fn hooks_row(&mut self, program: &Program) -> [String; 7] {
        let Self { builds, verdicts, .. } = self;
        let name = [program.name];
        // Hooks that saw nothing would cost nothing, so they must be shown to work as well.
        let objects = builds.report(&name).0.objects.into_iter();
        let hidden = objects.filter(|object| object.kind == pdbg::report::ObjectKind::Hidden);
        let waits: u64 = hidden.map(|object| object.waits).sum();

        let pairs =
            Pairs::run([builds.enabled(&name), builds.disabled(&name)], HOOK_PAIRS, seconds);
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

    fn ranges_line(&mut self) -> String {
        let (held, all) = (self.ranges.iter().filter(|held| **held).count(), self.ranges.len());
        if all == 0 {
            return String::new();
        }
        format!(
            "\nThe range holds the real gain, give or take {:.0}%, in {held} of {all} programs. The \
             target is {:.0}%: {}.\n",
            MOST_ERROR * 100.0,
            LEAST_IN_RANGE * 100.0,
            self.verdicts.judge(held as f64 >= LEAST_IN_RANGE * all as f64)
        )
    }

    fn tables(&mut self) -> String {
        let options = self.options;
        let start =
            |name: &str| options.chooses(name).then(|| eprintln!("running {name}")).is_some();
        let planted = section(
            &format!(
                "Planted causes. Targets: the first finding is right and the fixed program is healthy \
                 in most runs, the culprit\nhas at least {:.0}% of the blame, and a replayed \
                 speed-up is within {:.0}% of the real one (median and\nquartiles of {FIX_PAIRS} pairs).",
                LEAST_BLAME * 100.0,
                MOST_ERROR * 100.0,
            ),
            [
                "Program",
                "Planted",
                "Right",
                "Blame",
                "Predicted",
                "Range",
                "Real",
                "Error",
                "Clean once fixed",
                "Result",
            ],
            planted::programs().filter(|row| start(row.name)).map(|row| self.planted_row(row)),
        );
        let programs = healthy::PROGRAMS
            .iter()
            .chain(planted::LOOKALIKES)
            .filter(|program| start(program.name));
        let healthy = section(
            "Healthy programs. Target: the verdict is `healthy` in most runs.",
            ["Program", "Clean", "Result"],
            programs.map(|program| self.healthy_row(program)),
        );
        let rates = section(
            &format!(
                "Rates. Targets: each kind's first finding is right in {:.0}% of runs, and healthy \
                 and fixed programs are\ncalled healthy in {:.0}%.",
                LEAST_RIGHT * 100.0,
                LEAST_CLEAN * 100.0,
            ),
            ["Finding", "Programs", "Runs", "Rate", "Worst", "Result"],
            self.rates.rows(&mut self.verdicts),
        );
        let programs = contending::PROGRAMS.iter().filter(|row| options.timed && start(row.name));
        let hooks = section(
            &format!(
                "The cost of the hooks. Target: they see waits, and add at most {:.0}% (median of \
                 {HOOK_PAIRS} pairs).",
                MOST_HOOK_COST * 100.0,
            ),
            ["Program", "Waits seen", "Disabled, ms", "Enabled, ms", "Adds", "Quartiles", "Result"],
            programs.map(|program| self.hooks_row(program)),
        );
        planted + &healthy + &rates + &self.ranges_line() + &hooks
    }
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

fn main() -> ExitCode {
    let options = match Options::parse(env::args().skip(1)) {
        Ok(options) => options,
        Err(error) => {
            eprintln!("{error}: {}", options::USAGE);
            return ExitCode::from(2);
        }
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    if cores != 2 {
        eprintln!("the programs are made for 2 cores, not {cores}: try `taskset -c 0,1`");
    }
    let (rates, ranges, verdicts) = Default::default();
    let mut scorecard =
        Scorecard { options: &options, builds: Builds::new(), rates, ranges, verdicts };
    let tables = scorecard.tables();
    if tables.is_empty() {
        eprintln!("no program's name contains any of those words");
        return ExitCode::from(2);
    }
    print!("{tables}");
    scorecard.verdicts.exit_code()
}
