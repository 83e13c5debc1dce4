//! Times two commands against each other.

use std::process::Command;

use crate::{Finished, median, quantile, run};

/// The seconds that two commands took, in pairs of neighbouring runs.
pub struct Pairs(Vec<[f64; 2]>);

impl Pairs {
    /// Runs them in turn, so that both meet the same noise. Which goes first alternates.
    pub fn run(mut commands: [Command; 2], count: usize, seconds: fn(&Finished) -> f64) -> Self {
        let pair = |index: usize| {
            let mut times = [0.0; 2];
            for side in [index % 2, 1 - index % 2] {
                times[side] = seconds(&run(&mut commands[side]));
            }
            times
        };
        Self((0..count).map(pair).collect())
    }

    /// The median time of each command.
    pub fn medians(&self) -> [f64; 2] {
        [0, 1].map(|side| {
            let times: Vec<f64> = self.0.iter().map(|pair| pair[side]).collect();
            median(&times).expect("a pair has run")
        })
    }

    /// The lower quartile, median and upper quartile of the first's time over the second's.
    pub fn ratio_quartiles(&self) -> [f64; 3] {
        let ratios: Vec<f64> = self.0.iter().map(|[first, second]| first / second).collect();
        [0.25, 0.5, 0.75].map(|share| quantile(&ratios, share).expect("a pair has run"))
    }
}
