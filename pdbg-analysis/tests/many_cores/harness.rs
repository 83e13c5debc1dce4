//! Runs a program on each machine, and compares its findings with what its fix gains.

use std::fmt::Write;
use std::ops::RangeInclusive;

use pdbg_report::{Finding, FindingKind, no_probe};
use pdbg_traces::simulator::{Computer, SimulatedRun, Thread, simulate};

/// A predicted speed-up is within this many percent of the true one.
const TOLERANCE_PERCENT: RangeInclusive<f64> = -10.0..=10.0;
/// The same where few of a brief run's waits are traced.
const THINNED_TOLERANCE_PERCENT: RangeInclusive<f64> = -40.0..=40.0;
const MANY_THREADS: usize = 500;

/// Makes the tests of each `program: case;`.
macro_rules! cases {
    ($($program:ident: $case:expr;)*) => {$(
        mod $program {
            use super::*;

            #[test]
            fn on_every_size() {
                $case.check(stringify!($program), crate::harness::Trial::Sizes, $program);
            }

            #[test]
            fn when_thinned() {
                $case.check(stringify!($program), crate::harness::Trial::Thinned, $program);
            }

            #[test]
            fn on_other_machines() {
                $case.check(stringify!($program), crate::harness::Trial::OtherMachines, $program);
            }
        }
    )*};
}

/// The machines that a program is run on.
#[derive(Clone, Copy, PartialEq)]
pub enum Trial {
    Sizes,
    OtherMachines,
    /// Its records are thinned from start to end, as those of a long and busy run would be.
    Thinned,
}

/// Which run of a program this is.
#[derive(Clone, Copy)]
pub struct Setup {
    pub threads: usize,
    pub is_fixed: bool,
}

impl Setup {
    pub fn pick<T>(self, flawed: T, fixed: T) -> T {
        if self.is_fixed { fixed } else { flawed }
    }

    /// One thread's even share of `total`.
    pub fn share(self, total: u64) -> u64 {
        total / self.threads as u64
    }
}

pub struct Case {
    /// The kind and the probe of the first finding, unless the program has no flaw.
    cause: Option<(FindingKind, &'static str)>,
    threads_per_core: f64,
    /// The cores of the run with `MANY_THREADS`, where that follows from nothing else.
    most_cores: Option<usize>,
    small_core_slowness: f64,
    is_estimated: bool,
    /// On the usual machines, and on the others.
    error_percent: [RangeInclusive<f64>; 2],
}

impl Case {
    pub fn healthy() -> Self {
        Self {
            cause: None,
            threads_per_core: 1.0,
            most_cores: None,
            small_core_slowness: 1.0,
            is_estimated: false,
            error_percent: [TOLERANCE_PERCENT; 2],
        }
    }

    pub fn finds(kind: FindingKind, probe: &'static str) -> Self {
        Self { cause: Some((kind, probe)), ..Self::healthy() }
    }

    pub fn threads_per_core(self, threads_per_core: f64) -> Self {
        Self { threads_per_core, ..self }
    }

    /// Its 500 threads share 128 cores.
    pub fn mostly_blocked(self) -> Self {
        Self { most_cores: Some(128), ..self }
    }

    /// Every second core takes this many times as long.
    pub fn with_small_cores(self, small_core_slowness: f64) -> Self {
        Self { small_core_slowness, ..self }
    }

    /// Its gain is an estimate, and so is held only to its range.
    pub fn within_range(self) -> Self {
        Self { is_estimated: true, ..self }
    }

    /// Its prediction is known to miss the tolerance. A comment beside it gives the reason.
    pub fn known_error(self, error_percent: RangeInclusive<f64>) -> Self {
        Self { error_percent: [error_percent.clone(), error_percent], ..self }
    }

    /// The same, on only the other machines.
    pub fn known_error_elsewhere(self, error_percent: RangeInclusive<f64>) -> Self {
        Self { error_percent: [TOLERANCE_PERCENT, error_percent], ..self }
    }

    /// A gain from stalls needs many samples of each thread, which a brief run on so many cores lacks.
    fn has_few_samples(&self, computer: Computer) -> bool {
        let is_of_stalls =
            |(kind, _)| matches!(kind, FindingKind::FalseSharing | FindingKind::TrueSharing);
        computer.cores > 128 && self.cause.is_some_and(is_of_stalls)
    }

    /// Each machine, and the threads that the program has on it.
    fn machines(&self, trial: Trial) -> Vec<(Computer, usize)> {
        let sized = |cores, tick_hz, cache_kib: u64, seed| {
            let Self { small_core_slowness, threads_per_core, .. } = *self;
            let private_cache_bytes = cache_kib << 10;
            let computer = Computer {
                cores,
                tick_hz,
                private_cache_bytes,
                small_core_slowness,
                seed,
                is_in_debt: trial == Trial::Thinned,
            };
            (computer, (cores as f64 * threads_per_core) as usize)
        };
        if trial == Trial::Thinned {
            return vec![sized(16, 250, 256, 2), sized(64, 250, 4_096, 3)];
        } else if trial == Trial::OtherMachines {
            return vec![
                sized(2, 100, 512, 5),
                sized(4, 250, 1_024, 6),
                sized(8, 1_000, 512, 7),
                sized(32, 100, 2_048, 8),
                sized(128, 300, 1_280, 9),
            ];
        }
        let cores = self.most_cores.unwrap_or((MANY_THREADS as f64 / self.threads_per_core) as _);
        let most = (sized(cores, 250, 1_024, 4).0, MANY_THREADS);
        vec![sized(2, 250, 1_024, 1), sized(16, 250, 256, 2), sized(64, 250, 4_096, 3), most]
    }

    pub fn check(&self, name: &str, trial: Trial, program: impl AsyncFn(Thread<'_>, Setup)) {
        self.check_runs(name, trial, &|computer, setup| {
            simulate(computer, async |main| program(main, setup).await)
        });
    }

    fn check_runs(&self, name: &str, trial: Trial, run: &dyn Fn(Computer, Setup) -> SimulatedRun) {
        let (mut table, mut are_all_right) = (String::new(), true);
        for (computer, threads) in self.machines(trial) {
            let report = |is_fixed| run(computer, Setup { threads, is_fixed }).report();
            let (fixed, flawed, mut faults) =
                (report(true), self.cause.map(|_| report(false)), Vec::new());
            write!(table, "{name:28} {:3} cores {threads:3} threads:", computer.cores).unwrap();
            if let Some(((kind, probe), flawed)) = self.cause.zip(flawed.as_ref()) {
                let (wall, first) = (flawed.wall_ns as f64, flawed.findings.first());
                let real = wall / fixed.wall_ns as f64;
                let predicted = first.map_or(1.0, |first| {
                    first.speedup.unwrap_or(wall / (wall - first.lost_ns as f64))
                });
                let error = 100.0 * (predicted / real - 1.0);
                write!(table, " {real:5.2} real, {predicted:5.2} predicted, {error:+5.1}%")
                    .unwrap();
                let tolerance = &self.error_percent[usize::from(trial == Trial::OtherMachines)];
                let is_tolerated = tolerance.contains(&error)
                    || (trial == Trial::Thinned && THINNED_TOLERANCE_PERCENT.contains(&error));
                if !first.is_some_and(|it| it.kind == kind && is_in(it, probe)) {
                    faults.push(format!("the flawed run has {}", describe(&flawed.findings)));
                } else if self.is_estimated || self.has_few_samples(computer) {
                    let [low, high] = first.and_then(|it| it.speedup_range).unwrap_or([1.0; 2]);
                    if !(0.9 * low..=1.1 * high).contains(&real) && !is_tolerated {
                        faults.push(format!("the range is {low:.2} to {high:.2}"));
                    }
                } else if !is_tolerated {
                    faults.push("the gain is out of bounds".to_owned());
                }
            }
            if !fixed.findings.is_empty() {
                faults.push(format!("the healthy run has {}", describe(&fixed.findings)));
            }
            for report in [&fixed].into_iter().chain(&flawed) {
                let sum: u64 = report.capacity.iter().map(|row| row.ns).sum();
                assert!(sum.abs_diff(report.wall_ns * u64::from(report.cores)) < sum / 1_000);
            }
            are_all_right &= faults.is_empty();
            let verdict = if faults.is_empty() { "right" } else { "WRONG: " };
            writeln!(table, " {verdict}{}", faults.join("; ")).unwrap();
        }
        assert!(are_all_right, "\n{table}");
        print!("{table}");
    }
}

/// Whether a finding has this probe, or where it has none, this function.
fn is_in(finding: &Finding, name: &str) -> bool {
    let function = finding.function.as_ref().filter(|_| finding.probe == no_probe::UNPROBED);
    *function.unwrap_or(&finding.probe) == format!("t::{name}")
}

fn describe(findings: &[Finding]) -> String {
    let one =
        |it: &Finding| format!("{} in {}, {} ms", it.kind.name(), it.probe, it.lost_ns / 1_000_000);
    format!("[{}]", findings.iter().map(one).collect::<Vec<_>>().join("; "))
}
