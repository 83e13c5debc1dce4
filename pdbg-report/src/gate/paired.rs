//! Judges pairs of times, one pair after another, until they decide.

use serde::Serialize;

use super::student::Estimate;

/// Fewer pairs than this decide nothing.
pub const LEAST_PAIRS: usize = 6;
/// The first look's risk of putting the change on the wrong side of the threshold. Later looks take
/// less, so that all of them together stay under 10%. Near the threshold, either verdict will do.
const FIRST_RISK: f64 = 0.02;
/// Where noise dwarfs the threshold, a change that is far from it would be misjudged as often. So a
/// failure must also rule out no change, and a pass twice the threshold, at a risk that is this many
/// times smaller.
const CAUTION: f64 = 25.0;

/// What a comparison found. The greatest of several is the verdict on all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Not slower by as much as the threshold.
    Pass,
    /// The evidence does not say.
    Inconclusive,
    /// Slower by more than the threshold.
    Slower,
}

/// Says whether base runs first, pair by pair. A coin decides one pair and the next is its mirror,
/// so that neither a drift nor a gain from going second favours a side.
pub struct Order {
    coin: fastrand::Rng,
    mirror: Option<bool>,
}

impl Order {
    /// An order that is always the same for one `seed`, or without one is random.
    pub fn new(seed: Option<u64>) -> Self {
        Self { coin: seed.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed), mirror: None }
    }

    /// For the next pair.
    pub fn base_first(&mut self) -> bool {
        self.mirror.take().unwrap_or_else(|| !*self.mirror.insert(self.coin.bool()))
    }
}

/// The times of base and new, each pair of which was taken side by side.
#[derive(Clone, Default)]
pub struct Pairs(Vec<[f64; 2]>);

impl Pairs {
    /// Adds a pair. Both times are positive, and in any one unit.
    pub fn push(&mut self, base: f64, new: f64) {
        self.0.push([base, new]);
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Whether new is slower by more than `threshold`, such as 0.05. This may be asked after every
    /// pair, and of `workloads` sets of pairs of which any could fail the comparison.
    pub fn verdict(&self, threshold: f64, workloads: usize) -> Verdict {
        if self.count() < LEAST_PAIRS {
            return Verdict::Inconclusive;
        }
        let (change, risk) = (self.change(), self.risk(workloads));
        let above = |thresholds: f64| change.chance_if((thresholds * threshold).ln_1p());
        if above(1.0) < risk && above(0.0) < risk / CAUTION {
            Verdict::Slower
        } else if 1.0 - above(1.0) < risk && 1.0 - above(2.0) < risk / CAUTION {
            Verdict::Pass
        } else {
            Verdict::Inconclusive
        }
    }

    /// Base's typical time, and new's over that. There must be a pair.
    pub(super) fn base_and_ratio(&self) -> (f64, f64) {
        (Estimate::of(self.0.iter().map(|[base, _]| *base)).centre, self.change().centre.exp())
    }

    /// The bounds on the ratio that the verdict rests on.
    pub(super) fn interval(&self, workloads: usize) -> Option<(f64, f64)> {
        (self.count() >= LEAST_PAIRS).then(|| {
            let change = self.change();
            let margin = change.margin(self.risk(workloads));
            ((change.centre - margin).exp(), (change.centre + margin).exp())
        })
    }

    fn change(&self) -> Estimate {
        Estimate::of(self.0.iter().map(|[base, new]| (new / base).ln()))
    }

    /// Looks that follow closely mostly agree, and a new chance to err comes only as the count
    /// doubles. Halving the risk each time keeps the sum finite however long that goes on.
    fn risk(&self, workloads: usize) -> f64 {
        FIRST_RISK * LEAST_PAIRS as f64 / (self.count() * workloads) as f64
    }
}
