//! What a rule hands in.

use super::loss::Loss;
use super::wording::{Description, Phrases};

/// A loss, and the means to word it should it survive the ranking.
pub struct Candidate<'a> {
    pub loss: Loss,
    pub describe: Box<dyn Fn(&Phrases<'_>) -> Description + 'a>,
    /// It rests only on the account, and stands back for any cause that explains as much.
    pub is_last_resort: bool,
    pub latency: Option<LatencyGain>,
}

/// What a remedy would do for one kind of request.
pub struct LatencyGain {
    pub request: String,
    /// The 99th percentile now, and with the remedy, in nanoseconds.
    pub p99: [u64; 2],
    /// The share of the slowest requests' time that would go.
    pub part: f64,
}

impl<'a> Candidate<'a> {
    pub fn new(loss: Loss, describe: impl Fn(&Phrases<'_>) -> Description + 'a) -> Self {
        Self { loss, describe: Box::new(describe), is_last_resort: false, latency: None }
    }

    pub fn into_last_resort(self) -> Self {
        Self { is_last_resort: true, ..self }
    }
}
