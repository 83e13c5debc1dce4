//! A fifth set of bugs, taken from public trackers without regard to pdbg's rules.

mod collect_into_map;
mod exclusive_lru_hits;
mod growing_paths;
mod locked_query_cache;
mod map_per_record;
mod nonblocking_receivers;
mod oversized_blocks;
mod racing_cache_misses;
mod serial_first_touch;
mod sleep_between_accepts;
mod stale_sleep_flag;
mod write_under_worklist;

pub const BUGS: &[crate::Bug] = &[
    serial_first_touch::BUG,
    racing_cache_misses::BUG,
    exclusive_lru_hits::BUG,
    write_under_worklist::BUG,
    sleep_between_accepts::BUG,
    map_per_record::BUG,
    stale_sleep_flag::BUG,
    oversized_blocks::BUG,
    nonblocking_receivers::BUG,
    collect_into_map::BUG,
    growing_paths::BUG,
    locked_query_cache::BUG,
];
