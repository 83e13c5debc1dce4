//! The gate's verdicts on a one-second program of two threads, against itself and against a version
//! that does a tenth more.
//!
//! A real decision takes a quarter of a minute, so few can be made. Many more are replayed on one
//! recording of real runs. Those share their runs: they show what the rule makes of this machine's
//! noise, and cannot show a disturbance that is too rare to be in the recording.

use std::time::Instant;

use harness::{Table, Verdicts, median};
use pdbg_report::gate::{Pairs, Verdict};

use crate::{Pdbg, SUBJECT};

const THRESHOLD: f64 = 0.05;
/// The gate's own default, in seconds.
const TIME_LIMIT: f64 = 180.0;
const TYPICAL_TIME: f64 = 25.0;
const RESAMPLINGS: usize = 10_000;

struct Case {
    name: &'static str,
    /// The new version's work, in tenths of the base's.
    tenths: u64,
    right: Verdict,
    target: f64,
}

const CASES: [Case; 2] = [
    Case { name: "Identical", tenths: 10, right: Verdict::Pass, target: 0.99 },
    Case { name: "10% slower", tenths: 11, right: Verdict::Slower, target: 0.95 },
];

struct Decision {
    verdict: Verdict,
    seconds: f64,
}

fn seconds_for(rounds: u64) -> f64 {
    harness::run(
        harness::command(SUBJECT).args(["relax", &rounds.to_string()]).env("PDBG_REPORT", "none"),
    )
    .wall
    .as_secs_f64()
}

pub fn measure(pdbg: &Pdbg, decisions: usize, recording: usize, verdicts: &mut Verdicts) {
    if decisions + recording == 0 {
        return;
    }
    let tenth = (20.0 / median(&[200; 3].map(seconds_for)).unwrap()).round() as u64;
    let mut table = Table::new([
        "Builds",
        "Decisions",
        "Made",
        "Right",
        "Wrong",
        "Inconclusive",
        "Median time",
        "Target",
    ]);
    let mut row = |case: &Case, how: &str, made: &[Decision]| {
        let times: Vec<f64> = made.iter().map(|decision| decision.seconds).collect();
        let Some(time) = median(&times) else { return };
        let ended = |verdict| made.iter().filter(|decision| decision.verdict == verdict).count();
        let (right, open) = (ended(case.right), ended(Verdict::Inconclusive));
        let met =
            verdicts.judge(right as f64 >= case.target * made.len() as f64 && time < TYPICAL_TIME);
        let [all, right, wrong, open] =
            [made.len(), right, made.len() - right - open, open].map(|count| count.to_string());
        table.row([case.name, how, &all, &right, &wrong, &open, &format!("{time:.1} s"), met]);
    };

    let mut real = [Vec::new(), Vec::new()];
    for number in 1..=decisions {
        eprintln!("decision {number} of {decisions}");
        CASES
            .iter()
            .zip(&mut real)
            .for_each(|(case, made)| made.push(decide(pdbg, 10 * tenth, case.tenths * tenth)));
    }
    let mut rng = fastrand::Rng::new();
    let recorded: Vec<[f64; 3]> = (0..recording).map(|_| record(tenth, &mut rng)).collect();
    for (number, case) in CASES.iter().enumerate() {
        row(case, "real", &real[number]);
        let pairs: Vec<[f64; 2]> =
            recorded.iter().map(|times| [times[0], times[1 + number]]).collect();
        if pairs.is_empty() {
            continue;
        }
        let from = |start| replay(pairs.iter().copied().cycle().skip(start));
        row(
            case,
            "replayed in order, from each start",
            &Vec::from_iter((0..pairs.len()).map(from)),
        );
        let drawn = |_| replay(std::iter::repeat_with(|| pairs[rng.usize(..pairs.len())]));
        row(
            case,
            "replayed on pairs drawn at random",
            &Vec::from_iter((0..RESAMPLINGS).map(drawn)),
        );
        let changes: Vec<f64> =
            pairs.iter().map(|[base, new]| 100.0 * (new / base - 1.0)).collect();
        let [least, low, middle, high, most] =
            [0.0, 0.25, 0.5, 0.75, 1.0].map(|share| harness::quantile(&changes, share).unwrap());
        println!(
            "{}: the {} recorded pairs differ by {middle:+.1}%, half of them by {low:+.1}% to {high:+.1}%, and all by {least:+.1}% to {most:+.1}%.",
            case.name,
            pairs.len()
        );
    }
    println!("{table}");
}

fn decide(pdbg: &Pdbg, base: u64, new: u64) -> Decision {
    let [base, new] = [base, new].map(|rounds| format!("\"$SUBJECT\" relax {rounds}"));
    let began = Instant::now();
    let output =
        pdbg.command(&["compare", "--base-cmd", &base, "--new-cmd", &new]).output().unwrap();
    let verdict = match output.status.code() {
        Some(0) if output.stdout.starts_with(b"pdbg  Pass") => Verdict::Pass,
        Some(0) => Verdict::Inconclusive,
        Some(1) => Verdict::Slower,
        _ => panic!("{output:?}"),
    };
    Decision { verdict, seconds: began.elapsed().as_secs_f64() }
}

/// The times of the base and of each case's new version, which are run in random order.
fn record(tenth: u64, rng: &mut fastrand::Rng) -> [f64; 3] {
    let (mut order, mut times) = ([0, 1, 2], [0.0; 3]);
    rng.shuffle(&mut order);
    for version in order {
        times[version] = seconds_for([10, CASES[0].tenths, CASES[1].tenths][version] * tenth);
    }
    times
}

/// As the gate would have gone through these endless `times`, of which the first pair is its warm-up.
fn replay(mut times: impl Iterator<Item = [f64; 2]>) -> Decision {
    let (mut pairs, mut seconds) = (Pairs::default(), times.next().unwrap().iter().sum());
    while seconds < TIME_LIMIT && pairs.verdict(THRESHOLD, 1) == Verdict::Inconclusive {
        let [base, new] = times.next().unwrap();
        pairs.push(base, new);
        seconds += base + new;
    }
    Decision { verdict: pairs.verdict(THRESHOLD, 1), seconds }
}
