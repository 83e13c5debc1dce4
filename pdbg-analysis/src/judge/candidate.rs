//! What a rule hands in.

use super::loss::{LatencyGain, Loss};
use super::wording::{Description, Phrases};

/// A loss, and the means to word it should it survive the ranking.
pub struct Candidate<'a> {
    pub loss: Loss,
    pub describe: Box<dyn Fn(&Phrases<'_>) -> Description + 'a>,
    /// It rests only on the account, and stands back for any cause that explains as much.
    pub is_last_resort: bool,
    pub latency: Option<LatencyGain>,
}

impl<'a> Candidate<'a> {
    pub fn new(loss: Loss, describe: impl Fn(&Phrases<'_>) -> Description + 'a) -> Self {
        Self { loss, describe: Box::new(describe), is_last_resort: false, latency: None }
    }

    pub fn into_last_resort(self) -> Self {
        Self { is_last_resort: true, ..self }
    }
}
