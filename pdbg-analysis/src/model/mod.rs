//! The ids and small value types that all stages share. Times in `f64` are nanoseconds.

pub mod account;
pub mod charges;
pub mod ids;
pub mod segment;
pub mod task_cause;
