//! A slow-down with its 95% confidence interval.

use std::fmt;

use crate::layouts::LAYOUTS;

/// The values that are left out at each end, up to a fifth, since the machine's noise has long tails.
const TRIMMED: usize = LAYOUTS / 5;
const KEPT: usize = LAYOUTS - 2 * TRIMMED;
/// Student's t at 97.5%, for one degree of freedom fewer than `KEPT`.
const T: f64 = 2.365;
const _: () = assert!(KEPT == 8);

/// Both are differences of logarithms, which for small changes are shares.
#[derive(Clone, Copy)]
pub struct Interval {
    pub middle: f64,
    pub margin: f64,
}

impl Interval {
    /// The trimmed mean of one value for each layout, with the interval of Tukey and McLaughlin.
    pub fn of(mut values: [f64; LAYOUTS]) -> Self {
        values.sort_by(f64::total_cmp);
        let kept = &values[TRIMMED..][..KEPT];
        let winsorized = values.map(|value| value.clamp(kept[0], kept[KEPT - 1]));
        let centre = winsorized.iter().sum::<f64>() / LAYOUTS as f64;
        let squares: f64 = winsorized.iter().map(|value| (value - centre).powi(2)).sum();
        let margin = T * (squares / (KEPT * (KEPT - 1)) as f64).sqrt();
        Self { middle: kept.iter().sum::<f64>() / KEPT as f64, margin }
    }

    /// The geometric mean of independent slow-downs.
    pub fn mean(all: &[Self]) -> Self {
        let count = all.len() as f64;
        let margin = all.iter().map(|it| it.margin.powi(2)).sum::<f64>().sqrt() / count;
        Self { middle: all.iter().map(|it| it.middle).sum::<f64>() / count, margin }
    }

    pub fn holds(self, share: f64) -> bool {
        (self.middle - share.ln_1p()).abs() <= self.margin
    }

    /// Whether it is at most `share`, unless that lies in the interval.
    pub fn is_at_most(self, share: f64) -> Option<bool> {
        (!self.holds(share)).then(|| self.middle < share.ln_1p())
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:+.1} ± {:.1}", 100.0 * self.middle.exp_m1(), 100.0 * self.margin)
    }
}
