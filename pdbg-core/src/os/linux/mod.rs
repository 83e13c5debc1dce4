//! The system calls of the Linux back end.

pub(crate) mod children;
pub(crate) mod context;
mod core_supply;
pub(crate) mod cpu;
mod futex;
pub(crate) mod kernel;
pub(crate) mod loader;
mod lock_owners;
mod machine;
pub(crate) mod own_memory;
pub(crate) mod private_descriptors;
pub(crate) mod process;
pub(crate) mod processor;
pub(crate) mod signals;
pub(crate) mod stack_switch;
pub(crate) mod system_calls;
pub(crate) mod text;
pub(crate) mod threads;
pub(crate) mod unwinder;
pub(crate) mod valgrind;

pub(crate) use children::child_processes;
pub(crate) use core_supply::core_supply;
pub(crate) use cpu::{
    context_switches, cpu_time, cycles, cycles_are_stable, cycles_unordered, run_delay,
};
pub(crate) use futex::{wait_while, wake};
pub(crate) use loader::is_preloaded;
pub(crate) use lock_owners::owner_of_lock;
pub(crate) use machine::{kernel_tick, private_cache_bytes};
pub(crate) use private_descriptors::own_run_delay;
pub(crate) use process::is_copy;
