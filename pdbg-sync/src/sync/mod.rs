//! All of [`std::sync`], with the same signatures and error types.
//!
//! [`Mutex`], [`RwLock`], [`Condvar`], [`Barrier`] and [`mpsc`] are instrumented. In the report, an
//! object is known by the line that created it, or by the label given to its `named` constructor.

mod barrier;
mod condvar;
pub mod mpsc;
mod mutex;
mod results;
mod rwlock;

pub use std::sync::*;

pub use self::barrier::Barrier;
pub use self::condvar::Condvar;
pub use self::mutex::{Mutex, MutexGuard};
pub use self::rwlock::{RwLock, RwLockReadGuard, RwLockWriteGuard};
