//! The programs that have one planted cause each, and a variant that fixes it.
//!
//! Both variants of a program do the same work. The fix is the remedy of the finding that it should
//! get, and nothing more, so that the speed-up it gives is the one that the report predicts.

mod conflicts;
mod contention;
mod crowds;
mod imbalance;
mod misses;
mod needless;
mod runtimes;
mod serial;
mod sharing;
mod stages;
mod unsuited;

use pdbg::report::FindingKind;

pub use self::sharing::LOOKALIKES;

/// Every planted program.
pub fn programs() -> impl Iterator<Item = &'static Planted> {
    TABLES.iter().copied().flatten()
}

#[rustfmt::skip]
const TABLES: &[&[Planted]] = &[
    imbalance::PROGRAMS,
    contention::PROGRAMS,
    serial::PROGRAMS,
    stages::PROGRAMS,
    runtimes::PROGRAMS,
    sharing::PROGRAMS,
    misses::PROGRAMS,
    needless::PROGRAMS,
    unsuited::PROGRAMS,
    crowds::PROGRAMS,
    conflicts::PROGRAMS,
];

/// A program, and the truth about it.
pub struct Planted {
    /// Its name on the command line and in the scorecard.
    pub name: &'static str,
    /// The program itself.
    pub run: fn(Variant),
    /// The finding that it should get.
    pub kind: FindingKind,
    /// The code to blame.
    pub culprit: Culprit,
    /// The waits that this code causes.
    pub waits: Waits,
}

/// Whether a program runs with its planted cause.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variant {
    /// With it.
    Flawed,
    /// With its remedy.
    Fixed,
}

impl Variant {
    fn pick<T>(self, flawed: T, fixed: T) -> T {
        match self {
            Self::Flawed => flawed,
            Self::Fixed => fixed,
        }
    }

    /// The part of `total` that falls to one of two threads: all of it to the `owner`, or once
    /// fixed, half to each.
    fn part(self, total: u64, owner: bool) -> u64 {
        self.pick(if owner { total } else { 0 }, total / 2)
    }
}

/// The code to blame, by the last segment of its name.
#[derive(Clone, Copy)]
pub enum Culprit {
    /// A probe.
    Probe(&'static str),
    /// A function with no probe, which only samples can name.
    Function(&'static str),
}

/// Which of a report's waits the culprit causes.
#[derive(Clone, Copy)]
pub enum Waits {
    /// Those at the object with this label.
    At(&'static str),
    /// Those in this probe, which waits at just one object, with no label.
    In(&'static str),
    /// Those of a pool's workers between tasks, outside every probe.
    InPool,
    /// None: the loss is not in waits, or the threads that could have helped were not there.
    Nobody,
}

/// What makes the rows of a module's table, which all have one kind of finding.
struct Kind(FindingKind);

impl Kind {
    const fn row(
        self,
        name: &'static str,
        run: fn(Variant),
        culprit: Culprit,
        waits: Waits,
    ) -> Planted {
        Planted { name, run, kind: self.0, culprit, waits }
    }
}
