//! Chooses what the recorder writes down: the calls that it times, and the brief holds.

use pdbg_core::record::Thinning;

use super::super::computer::US;
use super::super::random::Random;

/// Calls that come closer together than this, over `REVIEW_CALLS` of them, are only counted.
const HOT_INTERVAL_NS: u64 = 100 * US;
const REVIEW_CALLS: u64 = 32;
/// A counted node is timed about once in this much of its own time.
pub(crate) const TIMING_INTERVAL_NS: u64 = 500 * US;

/// The start of a call or hold that is being timed.
#[derive(Clone, Copy)]
pub(crate) struct Timing {
    pub(crate) since: u64,
    /// How many calls it stands for.
    pub(crate) weight: u32,
    pub(crate) is_traced: bool,
}

/// Which of one node's calls are timed. Calls are known by their number.
#[derive(Clone, Default)]
pub(super) struct CallTimer {
    calls: u64,
    /// While the node is only counted: the next call to time.
    due: Option<u64>,
    last_timed: u64,
    /// The call and the time at which its rate was last judged.
    reviewed: (u64, u64),
    pub(super) mean_ns: u64,
}

impl CallTimer {
    pub(super) fn count(
        &mut self,
        now: u64,
        thinning: Thinning,
        random: &mut Random,
    ) -> Option<Timing> {
        let factor = thinning.of_calls();
        self.calls += 1;
        if self.calls == 1 {
            self.reviewed = (0, now);
        }
        let (calls, elapsed) = (self.calls - self.reviewed.0, now - self.reviewed.1);
        let mut is_hot = self.due.is_some();
        if calls >= (REVIEW_CALLS / factor).max(2) {
            is_hot = elapsed < calls * factor * HOT_INTERVAL_NS * if is_hot { 2 } else { 1 }
                && self.mean_ns < thinning.min_long_call().0;
            self.reviewed = (self.calls, now);
        }
        if is_hot && self.due > Some(self.calls) {
            return None;
        }
        let gap = (factor * TIMING_INTERVAL_NS / self.mean_ns.max(1))
            .min(factor * self.calls / 16)
            .max(8);
        self.due = is_hot.then(|| self.calls + 1 + random.below(2 * gap - 1));
        let weight = self.calls - std::mem::replace(&mut self.last_timed, self.calls);
        Some(Timing { since: now, weight: weight as u32, is_traced: !is_hot })
    }

    pub(super) fn measured(&mut self, took: u64) {
        self.mean_ns = if self.mean_ns == 0 { took } else { (7 * self.mean_ns + took) / 8 };
    }
}

/// Chooses the brief holds of a contended lock whose contents are recorded.
#[derive(Clone, Default)]
pub(crate) struct HoldProfiler {
    /// The timed holds for which the lock still counts as contended.
    contended_for: u8,
    next_at: u64,
    taken: u64,
}

impl HoldProfiler {
    pub(crate) fn saw_contention(&mut self) {
        self.contended_for = 64;
    }

    pub(super) fn is_due(&mut self, now: u64, is_long: bool, thinning: Thinning) -> bool {
        let is_due = self.contended_for > 0 && (is_long || now >= self.next_at);
        self.contended_for = self.contended_for.saturating_sub(1);
        if is_due {
            self.taken += 1;
            self.next_at =
                now + thinning.of_waits() * TIMING_INTERVAL_NS * (1 + self.taken.min(255) / 8);
        }
        is_due
    }
}
