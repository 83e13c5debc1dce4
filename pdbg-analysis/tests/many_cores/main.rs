//! Holds every rule to simulated runs on 2, 16 and 64 cores, with 500 threads, and with thinned records.
//!
//! Each program has one flaw, and a variant with the finding's remedy applied. The flawed run must
//! have that cause first, and predict the variant's speed-up. The variant must have no finding.
//! `-- --nocapture` prints the figures, and `-- --ignored` tries other machines and seeds.

#[macro_use]
mod harness;

mod contention;
mod healthy;
mod imbalance;
mod memory;
mod overhead;
mod oversubscription;
mod serial;
mod services;
mod stages;
mod synchronisation;
mod team;
