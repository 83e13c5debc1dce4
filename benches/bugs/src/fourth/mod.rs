//! A further set of bugs that were taken from public trackers without regard to pdbg's rules.

mod blocked_pool;
mod commit_between_batches;
mod fork_per_command;
mod guard_in_while_let;
mod open_per_request;
mod pool_entry_per_product;
mod root_statistics;
mod serial_segment_sort;
mod shared_scratch_pool;
mod sleeping_watcher;
mod spin_to_publish;
mod walks_in_waves;

pub const BUGS: &[crate::Bug] = &[
    shared_scratch_pool::BUG,
    guard_in_while_let::BUG,
    sleeping_watcher::BUG,
    pool_entry_per_product::BUG,
    serial_segment_sort::BUG,
    spin_to_publish::BUG,
    fork_per_command::BUG,
    root_statistics::BUG,
    walks_in_waves::BUG,
    open_per_request::BUG,
    blocked_pool::BUG,
    commit_between_batches::BUG,
];
