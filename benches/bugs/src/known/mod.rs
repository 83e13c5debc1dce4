//! Kinds of bug that pdbg's rules were written with in mind.

mod adjacent_budgets;
mod bridged_records;
mod foreign_frees;
mod inner_parallel_loop;
mod largest_last;
mod loader_thread;
mod message_per_result;
mod one_arena;
mod one_huge_job;
mod println_in_loop;
mod read_locked_cache;
pub mod slow_pipe;
mod stack_per_call;

pub const BUGS: &[crate::Bug] = &[
    largest_last::BUG,
    one_huge_job::BUG,
    stack_per_call::BUG,
    bridged_records::BUG,
    message_per_result::BUG,
    inner_parallel_loop::BUG,
    adjacent_budgets::BUG,
    read_locked_cache::BUG,
    foreign_frees::GLIBC,
    foreign_frees::JEMALLOC,
    foreign_frees::MIMALLOC,
    one_arena::BUG,
    loader_thread::BUG,
    println_in_loop::BUG,
    slow_pipe::BUG,
];
