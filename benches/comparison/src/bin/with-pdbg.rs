//! The subjects under pdbg.
//!
//! pdbg catches up and reports after `main`. So the benchmark charges this program up to its exit,
//! and checks the counts in its report.

use pdbg::probe;
use pdbg::sync::{Mutex, RwLock};

comparison::subjects!(#[probe]);

fn main() {
    run_subject(&comparison::Job::from_args()).stop();
}
