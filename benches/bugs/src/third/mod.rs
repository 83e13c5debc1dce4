//! More bugs that were taken from public trackers without regard to pdbg's rules.

mod accumulator_per_split;
mod async_disk_usage;
mod compress_under_lock;
mod cores_per_map;
mod entropy_per_id;
mod env_per_step;
mod global_interner;
mod joined_at_once;
mod locked_file;
mod nagle_delay;
pub mod tracked_allocations;
mod wake_all_workers;

pub const BUGS: &[crate::Bug] = &[
    global_interner::BUG,
    async_disk_usage::BUG,
    cores_per_map::BUG,
    nagle_delay::BUG,
    locked_file::BUG,
    tracked_allocations::BUG,
    accumulator_per_split::BUG,
    entropy_per_id::BUG,
    joined_at_once::BUG,
    wake_all_workers::BUG,
    compress_under_lock::BUG,
    env_per_step::BUG,
];
