//! An actor's recent path, which is compared with another's to explain a wait.

use pdbg_core::Nanos;

use super::history::PathHistory;
use super::recent_culprits::RecentCulprits;
use super::sync_points::SyncPoints;
use crate::collections::span::Span;
use crate::model::charges::{ChargedTo, Charges, TimeByState};
use crate::model::ids::ActorId;
use crate::model::segment::PathSegment;
use crate::thresholds::*;

/// All that is needed to compare an actor's path with another's.
#[derive(Clone, Default)]
pub struct ActorPath {
    pub started: Nanos,
    /// Which actor started it, and when.
    pub parent: Option<(ActorId, Nanos)>,
    pub(super) history: PathHistory,
    pub sync_points: SyncPoints,
    pub culprits: RecentCulprits,
    /// In time order. The older ones stand for more.
    pub(super) samples: Vec<PathSample>,
    /// How often the room for both is halved, as many actors live at once.
    pub(super) halvings: u32,
}

#[derive(Clone, Copy)]
pub struct PathSample {
    pub at: Nanos,
    /// The annotation that names its stack.
    pub note: ChargedTo,
    /// The nanoseconds that it stands for.
    pub weight: f64,
    pub is_running: bool,
}

impl ActorPath {
    pub(super) fn samples_in(&self, span: &Span) -> &[PathSample] {
        let before = |at| self.samples.partition_point(|sample| sample.at < at);
        self.samples.get(before(span.start)..before(span.end)).unwrap_or_default()
    }

    /// The annotations of its samples in `span`.
    pub fn own_samples(&self, span: &Span) -> Charges {
        self.samples_in(span)
            .iter()
            .map(|it| (it.note, TimeByState::annotated(it.weight)))
            .collect()
    }

    /// The running time that its samples in `span` stand for.
    pub fn load_in(&self, span: &Span) -> f64 {
        let running = self.samples_in(span).iter().filter(|sample| sample.is_running);
        running.map(|sample| sample.weight).sum()
    }

    /// To make room, neighbours in the older half are merged: a window of any length stays covered.
    pub(super) fn push_sample(&mut self, sample: PathSample) {
        if self.samples.len() >= MAX_ACTOR_SAMPLES >> self.halvings {
            let pairs = self.samples.len() / 4;
            for index in 0..pairs {
                let (first, second) = (self.samples[2 * index], self.samples[2 * index + 1]);
                let weight = first.weight + second.weight;
                // The low digits of a time are as good as random.
                let chance = (second.at.0 % 997) as f64 / 997.0;
                let kept = if chance * weight < first.weight { first } else { second };
                self.samples[index] = PathSample { weight, ..kept };
            }
            self.samples.drain(pairs..2 * pairs);
        }
        let at = self.samples.last().map_or(sample.at, |last| last.at.max(sample.at));
        self.samples.push(PathSample { at, ..sample });
    }

    pub fn push(&mut self, segment: PathSegment) {
        self.history.push(segment);
        let room = MAX_HISTORY_ITEMS >> self.halvings;
        if self.history.is_full(room) {
            self.history.compact(&self.sync_points.moments(), room);
        }
    }
}
