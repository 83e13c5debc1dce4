//! What the benchmarks share: building and running a program, reading its pdbg report, and printing
//! a table.

mod process;
mod report;
mod table;

pub use process::{Finished, build, command, run};
pub use report::{Counts, run_recorded};
pub use table::{Table, Verdicts, grouped, median, quantile};
