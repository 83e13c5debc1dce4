//! Programs with one planted cause each: a service in several modes, and batches of work.

mod batches;
mod service;

pub const PROGRAMS: &[crate::Program] = &[
    service::HEALTHY,
    service::LOCK_ACROSS_AWAIT,
    service::SMALL_POOL,
    service::SLOW_CONSUMER,
    service::SLOW_PATH,
    service::CPU_HOG,
    service::BLOCKING_QUEUE,
    batches::JOIN_ALL,
    batches::BUFFER_UNORDERED,
    batches::SPAWN_PER_ITEM,
    batches::BLOCKING_PER_ITEM,
];
