//! How much the threads leave out, so that the process stays within its budget.

use crate::Nanos;

/// A factor that the intervals between events, and the lengths that are worth one, are multiplied by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Thinning {
    pub(crate) doublings: u8,
}

impl Thinning {
    /// Nothing is left out for the budget's sake.
    pub const NONE: Self = Self { doublings: 0 };
    /// At this, a wait of a quarter of a second is still traced.
    pub(crate) const MAX_DOUBLINGS: u8 = 12;
    /// Samples can stand in for calls, and nothing can for waits. So calls are thinned this often first.
    const CALLS_FIRST: u8 = 2;

    /// The factor for the timing of calls.
    #[inline]
    pub fn of_calls(self) -> u64 {
        1 << self.doublings
    }

    /// A call this long is traced however many there are. An estimate of it would be off by as much as
    /// the waits that it causes, and each core can run only so many. So this grows last of all.
    #[inline]
    pub fn min_long_call(self) -> Nanos {
        let factor = self.of_calls();
        Nanos::micros(200).times(factor.min(2).max(factor >> 7))
    }

    /// The factor for waits, holds, and readings of the CPU time.
    #[inline]
    pub fn of_waits(self) -> u64 {
        1 << self.doublings.saturating_sub(Self::CALLS_FIRST)
    }

    /// A hold that blocked others for less than this need not be traced.
    #[inline]
    pub fn min_hold(self) -> Nanos {
        BRIEF_HOLD.times(self.of_waits())
    }

    /// A signal that comes sooner than this after its wait began need not be traced.
    #[inline]
    pub fn min_signal(self) -> Nanos {
        BRIEF_SIGNAL.times(self.of_waits())
    }
}

/// A barrier's round is explained by what came after the one before it. So its rounds are traced in runs
/// of at least this many.
pub const MIN_TRACED_ROUNDS: u32 = 3;

/// [`Thinning::min_hold`] where there is no thinning.
pub const BRIEF_HOLD: Nanos = Nanos::micros(50);
/// [`Thinning::min_signal`] where there is none.
pub const BRIEF_SIGNAL: Nanos = Nanos::micros(250);
