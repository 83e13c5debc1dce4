//! Budgets on invented runs.
