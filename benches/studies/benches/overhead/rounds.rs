//! Runs several variants of a program in many rounds, each in a random order.

use std::process::Command;

use harness::median;

use crate::interval::Interval;
use crate::layouts::LAYOUTS;

/// The seconds that a run took.
#[derive(Clone, Copy, Default)]
pub struct RunTime {
    /// As the program timed its own work.
    pub work: f64,
    /// The rest of the process's life, with pdbg's start and its report.
    pub rest: f64,
}

impl RunTime {
    pub fn of(command: &mut Command) -> Self {
        let finished = harness::run(command);
        let work =
            finished.stdout.trim().parse::<f64>().expect("the program prints its time") / 1e9;
        Self { work, rest: finished.wall.as_secs_f64() - work }
    }

    /// The logarithm of its whole length.
    fn cost(self) -> f64 {
        (self.work + self.rest).ln()
    }
}

/// For each layout, the rounds so far. Each has a time for every variant.
#[derive(Default)]
pub struct Rounds([Vec<Vec<RunTime>>; LAYOUTS]);

impl Rounds {
    /// Adds a round in each layout. `commands` gives the variants in a layout.
    pub fn add_pass(&mut self, commands: impl Fn(usize) -> Vec<Command>) {
        for (layout, rounds) in self.0.iter_mut().enumerate() {
            let mut commands = Vec::from_iter(commands(layout).into_iter().enumerate());
            fastrand::shuffle(&mut commands);
            let mut times = vec![RunTime::default(); commands.len()];
            for (variant, mut command) in commands {
                times[variant] = RunTime::of(&mut command);
            }
            rounds.push(times);
        }
    }

    /// What `variant` adds to the mean of `baselines`.
    pub fn slowdown(&self, variant: usize, baselines: &[usize]) -> Interval {
        let added = |round: &Vec<RunTime>| {
            let baseline: f64 = baselines.iter().map(|&other| round[other].cost()).sum();
            round[variant].cost() - baseline / baselines.len() as f64
        };
        let of_layout = |rounds: &Vec<_>| median(&Vec::from_iter(rounds.iter().map(added)));
        Interval::of(self.0.each_ref().map(|rounds| of_layout(rounds).expect("a pass has run")))
    }

    /// The median of the seconds that `variant` adds outside the program's own work.
    pub fn added_rest(&self, variant: usize, baseline: usize) -> f64 {
        let added = self.0.iter().flatten().map(|round| round[variant].rest - round[baseline].rest);
        median(&Vec::from_iter(added)).expect("a pass has run")
    }
}
