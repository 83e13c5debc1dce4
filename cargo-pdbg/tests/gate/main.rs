//! The gate on invented runs and seeded noise.

mod comparing;
mod latency;
mod merging;
mod reading;
mod scaling;
mod statistics;
