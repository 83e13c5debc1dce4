//! Measures how much longer each program takes with pdbg linked in, under `cargo pdbg record`, and
//! with two peers: hotpath, and the sampler pprof. A second disabled build is the control.
//!
//! Its arguments choose the programs whose names hold one of them. `PASSES` sets the most passes.

mod interval;
mod layouts;
mod rounds;

use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Duration;

use harness::{Table, Verdicts, grouped, median};
use pdbg::Report;
use studies::{ALLOCATING, Form, LOCKING};

use self::interval::Interval;
use self::layouts::{LAYOUTS, Layouts};
use self::rounds::{Rounds, RunTime};

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// The length of run that a slow-down is given for, with the start and the report.
const RUN_LENGTH: Duration = Duration::from_secs(1);
/// A program gets more passes over the layouts until its margins are this narrow.
const WANTED_MARGIN: f64 = 0.01;
const DEFAULT_PASSES: usize = 3;
const PEER_PAIRS: usize = 3;
/// The peers run for this share of that, since their starts and reports are left out.
const PEER_SHARE: f64 = 0.25;

/// The targets, as shares. They hold where the probed calls average so many nanoseconds or more.
const SHORTEST_CALL: u64 = 200;
const WORST: f64 = 0.03;
const MEAN: f64 = 0.015;
const ESTIMATE_ERROR: f64 = 0.02;

// The variants of a round.
const DISABLED: usize = 0;
const CONTROL: usize = 1;
const ENABLED: usize = 2;
const RECORDED: usize = 3;

struct Case<'a> {
    arguments: Vec<&'static str>,
    enabled: &'a Layouts,
    has_allocator: bool,
    /// The share of its usual work that a run does.
    size: f64,
}

impl Case<'_> {
    /// `line` is a program, with any arguments that come before the case's own.
    fn command(&self, line: &[&Path]) -> Command {
        let mut command = harness::command(line[0]);
        command.args(&line[1..]).args(&self.arguments).env("SIZE", self.size.to_string());
        command.env("HOTPATH_METRICS_SERVER_OFF", "true");
        command
    }

    fn work_time(&self, program: &Path) -> f64 {
        RunTime::of(&mut self.command(&[program])).work
    }

    fn report(&self) -> Report {
        let (_, report) = harness::run_recorded(&mut self.command(&[&self.enabled[0]]), SCRATCH);
        report.expect("the program is enabled")
    }
}

/// "unsure" where the interval holds the target, which then has not been shown to be met.
fn judge(verdicts: &mut Verdicts, is_met: Option<bool>) -> &'static str {
    let word = verdicts.judge(is_met == Some(true));
    is_met.map_or("unsure", |_| word)
}

fn main() -> ExitCode {
    let scratch = Path::new(SCRATCH);
    let max_passes =
        std::env::var("PASSES").map_or(DEFAULT_PASSES, |n| n.parse().expect("a count"));
    let command_manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/../../cargo-pdbg/Cargo.toml");
    let recorder =
        harness::build(command_manifest, "cargo-pdbg", "release", &[], &scratch.join("command"));
    let peers = ["hotpath", "pprof"].map(|peer| {
        harness::build_variant(env!("CARGO_MANIFEST_PATH"), "study", "release", peer, SCRATCH)
    });
    let link = |bin, feature, pool| layouts::link(bin, feature, pool * LAYOUTS, scratch);
    let (disabled, control) = (link("study", "", 0), link("study", "", 1));
    let (plain, counting) =
        (link("study", "pdbg/enabled", 2), link("study-with-allocator", "pdbg/enabled", 3));

    let case = |arguments| Case { arguments, enabled: &plain, has_allocator: false, size: 0.25 };
    let forms = |name| Form::ALL.map(|form| case(vec![name, form.name()]));
    let counted = |name| Case { enabled: &counting, has_allocator: true, ..case(name) };
    let cases = (studies::studies().flat_map(|study| forms(study.name)))
        .chain(LOCKING.iter().chain(ALLOCATING).map(|load| case(vec![load.name])))
        .chain(ALLOCATING.iter().map(|load| counted(vec![load.name])));

    let mut verdicts = Verdicts::default();
    let [mut controls, mut linked, mut recorded]: [Vec<Interval>; 3] = Default::default();
    let [mut linked_rests, mut recorded_rests]: [Vec<f64>; 2] = Default::default();
    let mut table = Table::new([
        "Program",
        "ns a call",
        "Control",
        "Linked",
        "Its estimate",
        "Result",
        "`record`",
        "Result",
        "hotpath",
        "pprof",
    ]);
    for mut case in cases.filter(|case| harness::is_chosen(&case.arguments.join(" "))) {
        let name =
            case.arguments.join(", ") + if case.has_allocator { ", with `Allocator`" } else { "" };
        eprintln!("running {name}");
        // Twice, since part of a program's time does not grow with its size.
        for _ in 0..2 {
            case.size *= RUN_LENGTH.as_secs_f64() / case.work_time(&disabled[0]);
        }
        let commands = |layout: usize| {
            let alone =
                [&disabled, &control, case.enabled].map(|all| case.command(&[&all[layout]]));
            let under_record = case.command(&[&recorder, "record".as_ref(), &disabled[layout]]);
            alone.into_iter().chain((!case.has_allocator).then_some(under_record)).collect()
        };
        let mut rounds = Rounds::default();
        let slowdown = |rounds: &Rounds, variant| rounds.slowdown(variant, &[DISABLED, CONTROL]);
        for _ in 0..max_passes {
            rounds.add_pass(commands);
            let last = if case.has_allocator { ENABLED } else { RECORDED };
            if (ENABLED..=last).all(|variant| slowdown(&rounds, variant).margin <= WANTED_MARGIN) {
                break;
            }
        }
        let (of_control, of_linked) =
            (rounds.slowdown(CONTROL, &[DISABLED]), slowdown(&rounds, ENABLED));
        let of_record = (!case.has_allocator).then(|| slowdown(&rounds, RECORDED));

        let report = case.report();
        let running = report.time.running_ns();
        let call = running / report.probes.iter().map(|probe| probe.calls).sum::<u64>();
        let estimate = report.overhead.estimated_ns as f64 / running as f64;
        let is_sound = report.overhead.lost_events == 0
            && Interval { margin: of_linked.margin + ESTIMATE_ERROR, ..of_linked }.holds(estimate);
        let is_met = if is_sound { of_linked.is_at_most(WORST) } else { Some(false) };
        case.size *= PEER_SHARE;
        let [hotpath, pprof] = peers.each_ref().map(|peer| {
            let ratios =
                [(); PEER_PAIRS].map(|()| case.work_time(peer) / case.work_time(&disabled[0]));
            format!("{:+.0}", 100.0 * (median(&ratios).unwrap_or(f64::NAN) - 1.0))
        });
        controls.push(of_control);
        linked.extend((call >= SHORTEST_CALL).then_some(of_linked));
        recorded.extend(of_record);
        linked_rests.push(rounds.added_rest(ENABLED, DISABLED));
        recorded_rests.extend(of_record.map(|_| rounds.added_rest(RECORDED, DISABLED)));
        table.row([
            &name,
            &grouped(call),
            &of_control.to_string(),
            &of_linked.to_string(),
            &format!("{:.1}", 100.0 * estimate),
            if call >= SHORTEST_CALL { judge(&mut verdicts, is_met) } else { "no target" },
            &of_record.map_or("-".to_owned(), |it| it.to_string()),
            of_record.map_or("-", |it| judge(&mut verdicts, it.is_at_most(WORST))),
            &hotpath,
            &pprof,
        ]);
    }
    let [of_control, of_linked, of_record] =
        [&controls, &linked, &recorded].map(|all| Interval::mean(all));
    table.row([
        "Geometric mean",
        "",
        &of_control.to_string(),
        &of_linked.to_string(),
        "",
        judge(&mut verdicts, of_linked.is_at_most(MEAN)),
        &of_record.to_string(),
        "",
        "",
        "",
    ]);
    let quiet = controls.iter().filter(|control| control.holds(0.0)).count();
    let [linked_ms, recorded_ms] =
        [linked_rests, recorded_rests].map(|all| 1e3 * median(&all).unwrap_or(f64::NAN));
    println!("{table}\nThe control's interval holds zero in {quiet} of {} rows.", controls.len());
    println!(
        "The start and the report take {linked_ms:.0} ms when linked, and {recorded_ms:.0} ms under `record`."
    );
    verdicts.exit_code()
}
