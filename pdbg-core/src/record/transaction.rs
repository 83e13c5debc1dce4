//! What is known of transactions: how they ended, and whose writes the aborted ones met.

use std::ops::{AddAssign, Sub};

use super::SiteId;
use crate::Nanos;

/// A call that names a transaction or a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mention {
    /// The name.
    pub name: &'static str,
    /// The call's source file.
    pub file: &'static str,
    /// Its line.
    pub line: u32,
    /// For a `begin`, the innermost probe around it.
    pub probe: Option<SiteId>,
}

/// One side of a conflict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Party {
    /// Where its transaction began.
    pub begin: Mention,
    /// Where that touched the key.
    pub touch: Mention,
}

/// Both sides of a conflict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Clash {
    /// The transaction that aborted.
    pub loser: Party,
    /// The one that committed a write to a key that the loser had touched.
    pub winner: Party,
}

/// Some transactions that ended in one way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attempts {
    /// How many.
    pub count: u64,
    /// Their lives in all.
    pub time: Nanos,
}

impl AddAssign for Attempts {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.time += other.time;
    }
}

impl Sub for Attempts {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { count: self.count.saturating_sub(other.count), time: self.time - other.time }
    }
}

/// What one of a thread's counts of transactions has gained. Each kind is a part of the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tally {
    /// All that began at one place and ended on the thread.
    Ended {
        /// The place.
        begin: Mention,
        /// Those that committed.
        commits: Attempts,
        /// Those that aborted, or were dropped.
        aborts: Attempts,
        /// Those that touched more keys than could be kept.
        truncated: u64,
    },
    /// The aborts whose winner is known.
    Lost(Clash, Attempts),
    /// Those of them that were on one key. A key that is seldom lost on may be left out.
    LostOn(Clash, u64, Attempts),
}
