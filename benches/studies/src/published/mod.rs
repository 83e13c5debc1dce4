//! Programs that are slowed by a published crate, which is an ordinary dependency with no probes.

mod counting;
mod progress;
mod reading;

use pdbg::report::FindingKind::{LockContention, TrueSharing};

use crate::Study;

/// A lock that is fought over for nanoseconds at a time is both kinds at once.
const FOUGHT_OVER: &[pdbg::report::FindingKind] = &[LockContention, TrueSharing];

pub const PUBLISHED: &[Study] = &[
    Study { name: "indicatif", run: progress::run, kinds: FOUGHT_OVER, cause: "indicatif" },
    Study { name: "redb", run: reading::run, kinds: FOUGHT_OVER, cause: "redb" },
    Study { name: "dashmap", run: counting::run, kinds: FOUGHT_OVER, cause: "dashmap" },
];
