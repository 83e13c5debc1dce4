//! The exports and budgets, on the reports of invented runs.

mod budget;
mod export;
mod requests;
