//! The two paths that explain one wait, side by side.

use pdbg_core::Nanos;

use crate::model::charges::{ChargedTo, Charges, TimeByState};
use crate::model::ids::{ActorId, ObjectId};
use crate::thresholds::*;

#[derive(Clone)]
pub struct PathComparison {
    /// Where both paths begin.
    pub since: Nanos,
    /// The waiter's path, up to its wait.
    pub waiter: Charges,
    /// The culprit's path up to the wait's end, minus the waiter's.
    pub difference: Charges,
    /// The waits that are part of the culprit's path, the nearest first.
    pub chain: Vec<ChainLink>,
}

#[derive(Clone, Copy)]
pub struct ChainLink {
    pub object: ObjectId,
    /// The nanoseconds that it passed on.
    pub passed_on: f64,
    pub culprit: Option<ActorId>,
}

impl PathComparison {
    pub fn new<'a>(
        since: Nanos,
        waiter: &Charges,
        difference: impl Iterator<Item = &'a Charges>,
        chain: Vec<ChainLink>,
    ) -> Self {
        let times = |terms: &mut dyn Iterator<Item = (ChargedTo, TimeByState)>| {
            let mut kept: Charges = terms.filter(|term| term.1.total() != 0.0).collect();
            kept.prune(MAX_EXAMPLE_CHARGES);
            kept
        };
        let difference = times(&mut difference.flat_map(Charges::iter));
        Self { since, waiter: times(&mut waiter.iter()), difference, chain }
    }
}
