//! What the table says of each program.

/// Programs that are scored together.
pub struct Batch {
    /// The name of its folder.
    pub name: &'static str,
    /// Its programs.
    pub bugs: &'static [Bug],
}

/// A program, and what a right diagnosis of it says. The answers are model-labelled, from the
/// source and the fix, before any report of the program was seen.
pub struct Bug {
    /// Its argument on the command line.
    pub name: &'static str,
    /// The public report, as `project#number`, if there is one.
    pub source: Option<&'static str>,
    /// The binary that runs it.
    pub binary: &'static str,
    /// Its source file.
    pub file: &'static str,
    /// The kinds of finding that name its cause.
    pub kinds: &'static [Kind],
    /// The functions that hold a line to change.
    pub functions: &'static [&'static str],
    /// Advice that amounts to the fix has a word that starts with one of these, in lower case.
    pub advice: &'static [&'static str],
    /// Runs it, and returns a checksum of its results.
    pub run: fn(Variant) -> u64,
}

/// Whether a program runs with its fix.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variant {
    /// As it was reported.
    Flawed,
    /// With the fix that was applied or proposed.
    Fixed,
}

/// A kind of finding.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the manual's page on findings describes them")]
pub enum Kind {
    AllocatorContention,
    ExtraWork,
    FalseSharing,
    FineGrained,
    InappropriateSync,
    IoBound,
    LoadImbalance,
    LockContention,
    Oversubscription,
    SerialSection,
    SlowStage,
    SystemOverhead,
    TrueSharing,
    UnnecessarySync,
}

impl Kind {
    /// Its name in a report.
    pub fn name(self) -> &'static str {
        match self {
            Self::AllocatorContention => "allocator-contention",
            Self::ExtraWork => "extra-work",
            Self::FalseSharing => "false-sharing",
            Self::FineGrained => "fine-grained",
            Self::InappropriateSync => "inappropriate-sync",
            Self::IoBound => "io-bound",
            Self::LoadImbalance => "load-imbalance",
            Self::LockContention => "lock-contention",
            Self::Oversubscription => "oversubscription",
            Self::SerialSection => "serial-section",
            Self::SlowStage => "slow-stage",
            Self::SystemOverhead => "system-overhead",
            Self::TrueSharing => "true-sharing",
            Self::UnnecessarySync => "unnecessary-sync",
        }
    }
}
