//! Bugs that were taken from public trackers without regard to pdbg's rules.

mod arc_per_lookup;
mod compressing_collector;
mod drop_at_exit;
mod equal_ranges;
mod error_backtraces;
mod guard_in_builder;
mod json_from_file;
mod polled_child;
mod pool_per_call;
mod progress_bar;
mod stat_per_entry;
mod sync_per_record;

pub const BUGS: &[crate::Bug] = &[
    progress_bar::BUG,
    json_from_file::BUG,
    pool_per_call::BUG,
    error_backtraces::BUG,
    sync_per_record::BUG,
    equal_ranges::BUG,
    compressing_collector::BUG,
    stat_per_entry::BUG,
    arc_per_lookup::BUG,
    polled_child::BUG,
    drop_at_exit::BUG,
    guard_in_builder::BUG,
];
