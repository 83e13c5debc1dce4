//! A trimmed mean and its interval, by Yuen's method, which a few disturbed runs do not move.

use std::f64::consts::FRAC_PI_2;

/// One value in this many is set aside at each end.
const TRIMMED: usize = 5;

/// The centre of some values, and how well they fix it.
#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub(super) centre: f64,
    standard_error: f64,
    freedom: u32,
}

impl Estimate {
    /// There must be a value.
    pub(super) fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        let cut = values.len() / TRIMMED;
        let kept = &values[cut..values.len() - cut];
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        // The spread counts the values that were set aside as if they were the nearest kept.
        let (least, most) = (kept[0], kept[kept.len() - 1]);
        let pulled_in: Vec<f64> = values.iter().map(|value| value.max(least).min(most)).collect();
        let middle = mean(&pulled_in);
        let squares: f64 = pulled_in.iter().map(|value| (value - middle).powi(2)).sum();
        let freedom = kept.len() - 1;
        Self {
            centre: mean(kept),
            standard_error: (squares / (kept.len() * freedom.max(1)) as f64).sqrt(),
            freedom: freedom as u32,
        }
    }

    /// The chance of a centre this far above `truth`, if that were the real one.
    pub(super) fn chance_if(self, truth: f64) -> f64 {
        let t = (self.centre - truth) / self.standard_error;
        if self.freedom == 0 || t.is_nan() {
            0.5
        } else {
            tail((t / f64::from(self.freedom).sqrt()).atan(), self.freedom)
        }
    }

    /// How far the truth may lie from the centre, with this `risk` of being wrong on each side.
    pub(super) fn margin(self, risk: f64) -> f64 {
        let (mut low, mut high) = (0.0, FRAC_PI_2);
        for _ in 0..50 {
            let angle = f64::midpoint(low, high);
            *(if tail(angle, self.freedom) > risk { &mut low } else { &mut high }) = angle;
        }
        self.standard_error * high.tan() * f64::from(self.freedom).sqrt()
    }
}

/// The upper tail of Student's t, at `t = tan(angle) * sqrt(freedom)`. For whole degrees of freedom
/// it is a finite series in the angle's cosine.
fn tail(angle: f64, freedom: u32) -> f64 {
    let (sine, cosine) = angle.sin_cos();
    let odd = freedom % 2;
    let (mut term, mut sum) = (if odd == 1 { cosine } else { 1.0 }, 0.0);
    for power in (odd..freedom.saturating_sub(1)).step_by(2) {
        sum += term;
        term *= cosine * cosine * f64::from(power + 1) / f64::from(power + 2);
    }
    let within = if odd == 1 { (angle + sine * sum) / FRAC_PI_2 } else { sine * sum };
    (1.0 - within) / 2.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn margins_are_those_of_the_printed_tables() {
        let table = [
            (1, 0.025, 12.706),
            (2, 0.025, 4.303),
            (3, 0.005, 5.841),
            (10, 0.001, 4.144),
            (29, 0.05, 1.699),
            (120, 0.025, 1.980),
        ];
        for (freedom, risk, t) in table {
            let estimate = Estimate { centre: t, standard_error: 1.0, freedom };
            assert!((estimate.margin(risk) - t).abs() < 1e-3, "{freedom}");
            assert!((estimate.chance_if(0.0) / risk - 1.0).abs() < 1e-2, "{freedom}");
        }
    }

    #[test]
    fn an_outlier_moves_neither_the_centre_nor_the_error() {
        for outlier in [5.0, 1e9] {
            let estimate = Estimate::of([4.0, outlier, 2.0, 3.0, 1.0]);
            assert_eq!((estimate.centre, estimate.freedom), (3.0, 2));
            assert!((estimate.standard_error - (4.0_f64 / 6.0).sqrt()).abs() < 1e-12);
        }
    }
}
