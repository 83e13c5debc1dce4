//! The critical path, computed forwards: an actor adds its own time, and takes over the path of
//! whichever actor wakes it. Actors share the prefix that they have in common.

use std::sync::Arc;

use crate::model::charges::Charges;
use crate::thresholds::*;

#[derive(Clone, Default)]
pub struct CriticalPath {
    shared: Option<Arc<PathPiece>>,
    own: Charges,
}

struct PathPiece {
    earlier: Option<Arc<PathPiece>>,
    number: u32,
    terms: Charges,
}

impl CriticalPath {
    pub fn extend(&mut self, terms: &Charges) {
        terms
            .iter()
            .filter(|term| !term.0.is_annotation())
            .for_each(|(target, split)| self.own.add(target, split));
        self.own.keep_within(MAX_CRITICAL_PATH_CHARGES);
    }

    pub(super) fn share(&mut self) -> Self {
        if self.own.len() > 0 {
            let number = self.shared.as_ref().map_or(0, |piece| piece.number + 1);
            let piece = if number < MAX_CRITICAL_PATH_PIECES {
                PathPiece {
                    earlier: self.shared.take(),
                    number,
                    terms: std::mem::take(&mut self.own),
                }
            } else {
                PathPiece { earlier: None, number: 0, terms: std::mem::take(self).terms() }
            };
            self.shared = Some(Arc::new(piece));
        }
        self.clone()
    }

    pub fn terms(&self) -> Charges {
        let mut sum = self.own.clone();
        let pieces =
            std::iter::successors(self.shared.as_deref(), |piece| piece.earlier.as_deref());
        pieces.for_each(|piece| sum.accumulate(&piece.terms, MAX_CRITICAL_PATH_CHARGES));
        sum
    }
}
