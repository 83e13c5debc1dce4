//! The gate on invented runs.
