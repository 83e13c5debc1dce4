//! Reads a pdbg report, or only its counts, by the field names that its JSON promises.

use std::fs::{self, File};
use std::io::{BufReader, ErrorKind};
use std::path::Path;
use std::process::{self, Command};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::process::{Finished, run};

/// How far outside a range the real gain may be, as a share of that gain.
const GAIN_TOLERANCE: f64 = 0.1;

/// The counts of one report.
///
/// The rest is skipped as it streams by, since a child's peak RSS starts from that of its parent.
#[derive(Deserialize)]
pub struct Counts {
    probes: Vec<Probe>,
    objects: Vec<Object>,
}

#[derive(Deserialize)]
struct Probe {
    calls: u64,
    iterations: Option<u64>,
}

#[derive(Deserialize)]
struct Object {
    kind: String,
    operations: u64,
}

impl Counts {
    /// The calls of each probe.
    pub fn calls(&self) -> impl Iterator<Item = u64> {
        self.probes.iter().map(|probe| probe.calls)
    }

    /// The iterations of all loops.
    pub fn iterations(&self) -> u64 {
        self.probes.iter().filter_map(|probe| probe.iterations).sum()
    }

    /// The acquisitions of all mutexes and reader-writer locks.
    pub fn acquisitions(&self) -> u64 {
        let locks =
            self.objects.iter().filter(|object| matches!(&*object.kind, "mutex" | "rwlock"));
        locks.map(|lock| lock.operations).sum()
    }
}

/// Whether a finding's `speedup_range` holds the real `gain`, give or take a tenth of that gain.
pub fn range_holds([low, high]: [f64; 2], gain: f64) -> bool {
    low <= gain * (1.0 + GAIN_TOLERANCE) && gain * (1.0 - GAIN_TOLERANCE) <= high
}

/// Runs `command` with its JSON report sent to the directory `scratch`, and reads it if it came.
pub fn run_recorded<R: DeserializeOwned>(
    command: &mut Command,
    scratch: &str,
) -> (Finished, Option<R>) {
    let path = Path::new(scratch).join(format!("report-{}.json", process::id()));
    let finished = run(command.env("PDBG_JSON", &path));
    let file = match File::open(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return (finished, None),
        file => file.expect("the report cannot be opened"),
    };
    // Removed at once, so that it can never pass for the report of a later run.
    fs::remove_file(&path).expect("the report cannot be removed");
    let report = serde_json::from_reader(BufReader::new(file)).expect("the report cannot be read");
    (finished, Some(report))
}
