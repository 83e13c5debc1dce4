//! Reports of slow async Rust from public trackers, taken without regard to pdbg's rules. Every
//! async function of the application has a probe. A timer stands in for a remote server.

mod blocking_database;
mod capped_connecting;
mod commit_in_line;
mod locked_transport;
mod one_submitter;
mod pool_behind_cleanup;
mod queries_on_server;
mod sleep_in_actor;

pub const PROGRAMS: &[crate::Program] = &[
    one_submitter::PROGRAM,
    commit_in_line::PROGRAM,
    blocking_database::PROGRAM,
    queries_on_server::PROGRAM,
    locked_transport::PROGRAM,
    capped_connecting::PROGRAM,
    pool_behind_cleanup::PROGRAM,
    sleep_in_actor::PROGRAM,
];
