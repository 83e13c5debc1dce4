//! How often the findings were right, over repeated runs.

use std::collections::BTreeMap;
use std::fmt;

use harness::Verdicts;
use pdbg::Report;
use pdbg::report::FindingKind;

use crate::judge;

pub const LEAST_RIGHT: f64 = 0.95;
pub const LEAST_CLEAN: f64 = 0.98;

/// How many runs passed a test.
#[derive(Clone, Copy)]
pub struct Rate {
    passes: usize,
    runs: usize,
}

impl Rate {
    pub fn share(self) -> f64 {
        self.passes as f64 / self.runs as f64
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.passes, self.runs)
    }
}

/// The runs of one program.
pub struct Trial {
    pub passed: Vec<Report>,
    pub failed: Vec<Report>,
}

impl Trial {
    pub fn rate(&self) -> Rate {
        Rate { passes: self.passed.len(), runs: self.passed.len() + self.failed.len() }
    }

    pub fn mostly_passed(&self) -> bool {
        self.passed.len() > self.failed.len()
    }

    pub fn reports(&self) -> impl Iterator<Item = &Report> {
        self.passed.iter().chain(&self.failed)
    }

    /// Its rate, and what a run that failed found first.
    pub fn describe(&self) -> String {
        let instead = self.failed.first().map(judge::describe);
        self.rate().to_string() + &instead.map_or(String::new(), |found| format!(" ({found})"))
    }
}

/// The rates of all programs so far, by the kind that they should get, or none.
#[derive(Default)]
pub struct Rates(BTreeMap<Option<&'static str>, Vec<(String, Rate)>>);

impl Rates {
    pub fn add(&mut self, kind: Option<FindingKind>, program: &str, trial: &Trial) {
        let programs = self.0.entry(kind.map(FindingKind::name)).or_default();
        programs.push((program.to_owned(), trial.rate()));
    }

    pub fn rows(&self, verdicts: &mut Verdicts) -> impl Iterator<Item = [String; 6]> {
        self.0.iter().map(|(kind, programs)| {
            let rates = || programs.iter().map(|program| program.1);
            let all = Rate {
                passes: rates().map(|rate| rate.passes).sum(),
                runs: rates().map(|rate| rate.runs).sum(),
            };
            let worst = programs.iter().min_by(|a, b| a.1.share().total_cmp(&b.1.share()));
            let worst = worst.filter(|(_, rate)| rate.passes < rate.runs);
            let target = if kind.is_some() { LEAST_RIGHT } else { LEAST_CLEAN };
            [
                kind.unwrap_or("healthy").to_owned(),
                programs.len().to_string(),
                all.to_string(),
                format!("{:.1}%", all.share() * 100.0),
                worst.map_or("-".to_owned(), |(name, rate)| format!("{name}, {rate}")),
                verdicts.judge(all.share() >= target).to_owned(),
            ]
        })
    }
}
