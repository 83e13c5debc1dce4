//! Plays a scripted program on any number of cores, and writes the records that the recorder would.
//!
//! A script is async code, in which each `await` lets simulated time pass. What it takes follows
//! from a scheduler, futexes and cache lines, and nothing here knows how the analysis predicts. So
//! the same script with a cause removed gives the true gain.

mod computer;
mod memory;
mod random;
mod recorder;
mod runtimes;
mod scheduler;
mod service;
mod stacks;
mod sync;
mod thread;
mod transactions;

pub use computer::{Computer, US};
pub use memory::{CacheLine, Table};
pub use runtimes::{RayonPool, TaskPoll, run_tokio_tasks};
pub use service::{Permits, Service, Step};
pub use sync::{Barrier, Channel, Condvar, Guard, Mutex, RwLock, SpinBarrier, SpinLock};
pub use thread::{SimulatedRun, Thread, simulate};
pub use transactions::KeyValueStore;
