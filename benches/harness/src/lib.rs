//! What the benchmarks share: building and running a program, reading its pdbg report, and printing
//! a table.

mod pairs;
mod process;
mod report;
mod table;

pub use pairs::Pairs;
pub use process::{Finished, build, build_enabled, build_variant, command, is_chosen, run};
pub use report::{Counts, range_holds, run_recorded};
pub use table::{Table, Verdicts, grouped, median, quantile};
