//! Whom an actor has lately waited for, so that a chain of waits can name its threads.

use pdbg_core::Nanos;

use crate::collections::span::{Span, overlap};
use crate::model::ids::{ActorId, ObjectId};
use crate::thresholds::*;

#[derive(Clone, Default)]
pub struct RecentCulprits {
    /// A ring, in which the oldest is overwritten.
    waits: [Option<(ObjectId, ActorId, Span)>; MAX_RECENT_CULPRITS],
    next: usize,
}

impl RecentCulprits {
    pub fn note(&mut self, object: ObjectId, culprit: ActorId, span: Span) {
        self.waits[self.next] = Some((object, culprit, span));
        self.next = (self.next + 1) % MAX_RECENT_CULPRITS;
    }

    /// The culprit of the wait at `object` that has the most of `window`.
    pub fn at(&self, object: ObjectId, window: &Span) -> Option<ActorId> {
        let there = self.waits.iter().flatten().filter(|wait| wait.0 == object);
        let parts = there.map(|(_, culprit, span)| (overlap(span, window), *culprit));
        let lengths = parts.map(|(part, culprit)| (part.end - part.start, culprit));
        lengths.filter(|part| part.0 > Nanos::ZERO).max_by_key(|part| part.0).map(|part| part.1)
    }
}
