//! Follows the median of a stream, in constant memory.

use crate::thresholds::*;

/// An estimate of the median of the latest values.
#[derive(Clone, Copy, Default)]
pub struct RunningMedian {
    estimate: f64,
    count: f64,
}

impl RunningMedian {
    pub fn value(&self) -> Option<f64> {
        (self.count > 0.0).then_some(self.estimate)
    }

    /// The first few values move it further.
    pub fn add(&mut self, value: f64) {
        let step = 1.0 + MEDIAN_STEP_SHARE.max(1.0 / self.count.max(1.0));
        let near = self.value().map_or(value, |known| value.clamp(known / step, known * step));
        (self.estimate, self.count) = (near.max(1.0), self.count + 1.0);
    }
}
