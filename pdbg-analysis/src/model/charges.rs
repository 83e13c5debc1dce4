//! Time by what it is charged to: an actor's path, or the signed difference between two paths.

use std::ops::{AddAssign, Mul};

use pdbg_core::record::NodeId;
use smallvec::SmallVec;

use super::ids::{CodeLocation, ObjectId, SampledStackId};
use crate::collections::CollectVec;
use crate::collections::order::costliest;
use crate::thresholds::*;

/// What some time is charged to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ChargedTo {
    Code(CodeLocation),
    WakeUp,
    Other,
    Unexplained,
    /// Waiting at this node that has no events. It is explained when the run ends.
    Untraced(NodeId),
    /// An annotation: this much of the time was passed on by a wait at this object, at this depth
    /// of a chain.
    Through(ObjectId, ChainDepth),
    /// An annotation: this much of the waiting was ended from the stack of this node's site, which
    /// may have been the release of a lock.
    Waker {
        node: NodeId,
        is_release: bool,
    },
    /// An annotation: samples found this much of a location's time in this stack. These sort last.
    Sampled(CodeLocation, SampledStackId),
}

impl ChargedTo {
    pub const UNPROBED: Self = Self::Code(CodeLocation::Unprobed);

    pub fn is_annotation(self) -> bool {
        matches!(self, Self::Through(..) | Self::Waker { .. } | Self::Sampled(..))
    }
}

impl From<CodeLocation> for ChargedTo {
    fn from(location: CodeLocation) -> Self {
        Self::Code(location)
    }
}

/// How far down a chain of waits a wait lies. The one that is being explained is at zero.
pub type ChainDepth = u8;

/// Nanoseconds, by the state that the code was in.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TimeByState {
    pub running: f64,
    pub blocked: f64,
    pub preempted: f64,
    /// Blocked, as seen by an actor that waited for work.
    pub idle: f64,
    /// An annotation's amount. It is added and subtracted with the rest, but is not part of the
    /// total.
    pub annotated: f64,
}

impl TimeByState {
    pub fn running(running: f64) -> Self {
        Self { running, ..Self::default() }
    }

    pub fn annotated(annotated: f64) -> Self {
        Self { annotated, ..Self::default() }
    }

    pub fn total(self) -> f64 {
        self.running + self.blocked + self.preempted + self.idle
    }

    fn map(self, change: impl Fn(f64) -> f64) -> Self {
        let Self { running, blocked, preempted, idle, annotated } = self;
        Self {
            running: change(running),
            blocked: change(blocked),
            preempted: change(preempted),
            idle: change(idle),
            annotated: change(annotated),
        }
    }

    /// The same total, made up of only the states that are positive.
    fn positive(self) -> Self {
        let gains = self.map(|part| part.max(0.0));
        gains * (self.total() / gains.total())
    }
}

impl AddAssign for TimeByState {
    fn add_assign(&mut self, other: Self) {
        self.running += other.running;
        self.blocked += other.blocked;
        self.preempted += other.preempted;
        self.idle += other.idle;
        self.annotated += other.annotated;
    }
}

impl Mul<f64> for TimeByState {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        self.map(|part| part * factor)
    }
}

/// A sum of terms, one for each target, in the order of their targets.
#[derive(Debug, Default)]
pub struct Charges {
    /// Most sums have a few terms, and the collector makes several for every wait.
    terms: SmallVec<[(ChargedTo, TimeByState); 3]>,
}

impl Clone for Charges {
    #[inline(never)]
    fn clone(&self) -> Self {
        Self { terms: SmallVec::from_slice(&self.terms) }
    }
}

impl Charges {
    pub fn of(target: impl Into<ChargedTo>, split: TimeByState) -> Self {
        let mut charges = Self::default();
        charges.add(target.into(), split);
        charges
    }

    fn position(&self, target: ChargedTo) -> Result<usize, usize> {
        self.terms.binary_search_by(|term| term.0.cmp(&target))
    }

    #[inline(never)]
    pub fn add(&mut self, target: ChargedTo, split: TimeByState) {
        match self.position(target) {
            Ok(index) => self.terms[index].1 += split,
            Err(index) => self.terms.insert(index, (target, split)),
        }
    }

    #[inline(never)]
    pub fn add_scaled(&mut self, other: &Self, factor: f64) {
        // Both are in order, so each term lies past the last, and mostly right after it.
        let mut index = 0;
        for &(target, split) in &other.terms {
            if self.terms.get(index).is_some_and(|term| term.0 != target) {
                index += self.terms[index..].partition_point(|term| term.0 < target);
            }
            match self.terms.get_mut(index) {
                Some(term) if term.0 == target => term.1 += split * factor,
                _ => self.terms.insert(index, (target, split * factor)),
            }
            index += 1;
        }
    }

    /// Adds `other`, scaled so that it sums to `total`. If it sums to nothing, `total` is
    /// unexplained.
    #[inline(never)]
    pub fn add_as(&mut self, other: &Self, total: f64) {
        let sum = other.sum().total();
        if sum > 0.0 {
            self.add_scaled(other, total / sum);
        } else if total != 0.0 {
            self.add(ChargedTo::Unexplained, TimeByState::running(total));
        }
    }

    pub fn len(&self) -> usize {
        self.terms.len()
    }

    #[inline(never)]
    pub fn sum(&self) -> TimeByState {
        self.terms.iter().fold(TimeByState::default(), |mut sum, term| {
            sum += term.1;
            sum
        })
    }

    /// The terms whose total is positive.
    pub fn positive(&self) -> Self {
        let gains = self.iter().filter(|term| term.1.total() > 0.0);
        gains.map(|(target, split)| (target, split.positive())).collect()
    }

    /// The same sum with no negative term. The samples of what is left shrink with it.
    pub fn without_negatives(self) -> Self {
        if self.iter().all(|(_, split)| split.map(f64::abs) == split) {
            return self;
        }
        let (total, positive) = (self.sum().total(), self.positive());
        let factor = (total / positive.sum().total()).clamp(0.0, 1.0);
        let mut kept = Self::default();
        for (target, split) in self.iter().filter(|term| term.1.annotated > 0.0) {
            let is_sample = matches!(target, ChargedTo::Sampled(..));
            kept.add(target, if is_sample { split * factor } else { split });
        }
        kept.add_as(&positive, total);
        kept
    }

    /// The number of terms before the samples.
    fn samples_start(&self) -> usize {
        self.terms.partition_point(|term| !matches!(term.0, ChargedTo::Sampled(..)))
    }

    /// Keeps the `count` largest terms, of either sign, and sums the rest as one. About as many
    /// samples are kept beside them.
    pub fn prune(&mut self, count: usize) {
        self.prune_to(count, count);
    }

    #[inline(never)]
    pub fn prune_to(&mut self, count: usize, samples: usize) {
        if self.terms.len() - self.samples_start() > samples {
            self.thin_samples(samples);
        }
        if self.samples_start() > count {
            let size = |split: TimeByState| split.total().abs() + split.annotated.abs();
            let times = self.terms.drain(..self.samples_start()).collect_vec();
            let by_size = costliest(times, usize::MAX, |term| size(term.1));
            for (rank, (target, split)) in by_size.into_iter().enumerate() {
                match rank + 1 < count {
                    true => self.add(target, split),
                    false => self.add(ChargedTo::Other, TimeByState { annotated: 0.0, ..split }),
                }
            }
        }
    }

    /// Samples the lighter stacks again, at even steps of their weight. Dropping them would favour
    /// code that has few stacks over code that has many.
    fn thin_samples(&mut self, count: usize) {
        let weights = self.terms[self.samples_start()..].iter().map(|term| term.1.annotated.abs());
        let step = weights.sum::<f64>() / count as f64;
        let mut carried = [step / 2.0; 2];
        self.terms.retain_mut(|(target, TimeByState { annotated, .. })| {
            if !matches!(target, ChargedTo::Sampled(..)) || annotated.abs() > step {
                return true;
            }
            let carried = &mut carried[usize::from(*annotated < 0.0)];
            *carried += annotated.abs();
            let is_kept = *carried > step;
            *carried -= if is_kept { step } else { 0.0 };
            *annotated = step.copysign(*annotated);
            is_kept
        });
    }

    /// Keeps a running sum to about `count` terms, and some samples for each.
    pub fn keep_within(&mut self, count: usize) {
        let (times, samples) = (self.samples_start(), count * SAMPLED_STACKS_PER_CHARGE);
        if times > 2 * count || self.terms.len() - times > 2 * samples {
            self.prune_to(count, samples);
        }
    }

    /// Adds `more`, and keeps to about `count` terms.
    #[inline(never)]
    pub fn accumulate(&mut self, more: &Self, count: usize) {
        self.add_scaled(more, 1.0);
        self.keep_within(count);
    }

    pub fn iter(&self) -> impl Iterator<Item = (ChargedTo, TimeByState)> {
        self.terms.iter().copied()
    }

    /// The target with the most time.
    pub fn largest(&self) -> Option<ChargedTo> {
        self.iter().max_by(|a, b| a.1.total().total_cmp(&b.1.total())).map(|term| term.0)
    }

    /// How much of a path replaces the actor's own waits.
    pub fn passed_on(&self) -> f64 {
        self.iter()
            .filter(|term| matches!(term.0, ChargedTo::Through(_, 1)))
            .map(|term| term.1.annotated)
            .sum()
    }

    /// The time in probes that both have.
    pub fn in_common(&self, other: &Self) -> f64 {
        let probes =
            self.iter().filter(|term| matches!(term.0, ChargedTo::Code(CodeLocation::Probe(_))));
        probes.map(|(target, split)| split.total().min(other.get(target)).max(0.0)).sum()
    }

    /// The sum without wake-up latency.
    #[inline(never)]
    pub fn caused(&self) -> f64 {
        self.sum().total() - self.get(ChargedTo::WakeUp)
    }

    /// The time of one target.
    #[inline(never)]
    pub fn get(&self, target: ChargedTo) -> f64 {
        self.position(target).map_or(0.0, |index| self.terms[index].1.total())
    }

    /// The explanation of a wait at `object`, as it goes into the waiter's path.
    pub fn through(mut self, object: ObjectId) -> Self {
        self.terms.retain_mut(|(target, _)| match target {
            ChargedTo::Through(_, depth) => {
                *depth += 1;
                *depth <= MAX_CHAIN_DEPTH
            }
            ChargedTo::Waker { .. } => false,
            _ => true,
        });
        let passed_on = self.caused();
        self.add(ChargedTo::Through(object, 1), TimeByState::annotated(passed_on));
        self
    }

    /// The object that passed on the most at each depth of a chain, the nearest first, and how much.
    /// It ends at the first depth where that is little of the `caused` time.
    pub fn chain(&self, caused: f64) -> Vec<(ObjectId, f64)> {
        let link = |depth| {
            let at_depth = self.iter().filter_map(|(target, split)| match target {
                ChargedTo::Through(object, its_depth) if its_depth == depth => {
                    Some((object, split.annotated))
                }
                _ => None,
            });
            let most = at_depth.max_by(|a, b| a.1.total_cmp(&b.1));
            most.filter(|link| link.1 > MIN_CHAIN_LINK_SHARE * caused)
        };
        (1..).map_while(link).collect_vec()
    }

    /// The same terms, as seen by an actor that waited for work: blocked time becomes idle.
    pub fn into_idle(mut self) -> Self {
        for (_, split) in &mut self.terms {
            split.idle += std::mem::take(&mut split.blocked);
        }
        self
    }
}

impl FromIterator<(ChargedTo, TimeByState)> for Charges {
    fn from_iter<I: IntoIterator<Item = (ChargedTo, TimeByState)>>(terms: I) -> Self {
        let mut charges = Self::default();
        for (target, split) in terms {
            charges.add(target, split);
        }
        charges
    }
}
