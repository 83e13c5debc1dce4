//! Reads what a run of criterion has left in its directory.

use std::fs;
use std::path::Path;

use pdbg_report::gate::{self, Sample};
use serde_json::Value;

use crate::failure::{Doing, Failure, Result};
use crate::program::files_below;

/// The reports that `pdbg::criterion_group!` wrote.
pub fn reports(home: &Path) -> Result<Vec<Sample>> {
    let files = files_below(home, &|file| file.ends_with("pdbg.json"))?;
    files.iter().map(|file| Sample::of_report(gate::read(file)?).map_err(Failure::new)).collect()
}

/// Those, and criterion's own times for the benchmarks that have none.
pub fn results(home: &Path) -> Result<Vec<Sample>> {
    let mut samples = reports(home)?;
    let reported: Vec<_> =
        samples.iter().filter_map(Sample::benchmark).map(str::to_owned).collect();
    for estimates in files_below(home, &|file| file.ends_with("new/estimates.json"))? {
        let name = json(&estimates.with_file_name("benchmark.json"))?["full_id"]
            .as_str()
            .map(str::to_owned);
        let nanos = json(&estimates)?["median"]["point_estimate"].as_f64();
        let (name, nanos) = name
            .zip(nanos)
            .ok_or_else(|| Failure::new("criterion's results have an unknown form."))?;
        samples.extend((!reported.contains(&name)).then(|| Sample::iteration(name, nanos)));
    }
    if samples.is_empty() {
        return Err(Failure::new("criterion ran, and measured no benchmark."));
    }
    Ok(samples)
}

fn json(file: &Path) -> Result<Value> {
    let read = || Ok::<_, std::io::Error>(serde_json::from_slice(&fs::read(file)?)?);
    read().doing("read criterion's results")
}
