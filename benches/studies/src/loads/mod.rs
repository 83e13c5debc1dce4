//! Programs that do little but allocate or lock, where a profiler's costs show most.

mod allocating;
mod locking;

use crate::Load;

/// Those that allocate.
pub const ALLOCATING: &[Load] = &[
    Load { name: "word-index", run: allocating::word_index },
    Load { name: "syntax-trees", run: allocating::syntax_trees },
];

/// Those that lock and wait.
pub const LOCKING: &[Load] = &[
    Load { name: "sharded-map", run: locking::sharded_map },
    Load { name: "shared-queue", run: locking::shared_queue },
    Load { name: "read-mostly", run: locking::read_mostly },
    Load { name: "pipeline", run: locking::pipeline },
    Load { name: "short-phases", run: locking::short_phases },
];
