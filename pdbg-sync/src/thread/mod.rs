//! All of [`std::thread`], with the same signatures.
//!
//! A wait in `join`, or at the end of a [`scope`], is reported and charged to the thread that was
//! waited for. The report knows a join by the line that started the thread or opened the scope.

mod builder;
mod handle;
mod scoped;

pub use std::thread::*;

pub use self::builder::{Builder, spawn};
pub use self::handle::{JoinHandle, ScopedJoinHandle};
pub use self::scoped::{Scope, scope};
