//! The classic workloads of shared memory.

mod bodies;
mod grid;
mod lu;
mod radix;

use pdbg::report::FindingKind::{LoadImbalance, LockContention, MemoryBound, TrueSharing};

use crate::Study;

/// LU factorisation, a grid relaxation, radix sort and an n-body code.
pub const CLASSIC: &[Study] = &[
    Study { name: "lu", run: lu::run, kinds: &[LoadImbalance], cause: "eliminate" },
    Study { name: "grid", run: grid::run, kinds: &[MemoryBound], cause: "relax_column" },
    Study { name: "radix", run: radix::run, kinds: &[TrueSharing], cause: "radix.rs" },
    Study { name: "bodies", run: bodies::run, kinds: &[LockContention], cause: "attract" },
];
