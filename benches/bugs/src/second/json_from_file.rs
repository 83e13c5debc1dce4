//! A store opens its partitions by giving `serde_json::from_reader` a bare `File`, which it reads a
//! byte at a time. The fix is a `BufReader`.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::support::{TempDir, digest, scramble, word};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "json_from_file",
    source: Some("tsink#13"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::SystemOverhead],
    functions: &["read_metadata"],
    advice: &["buffer", "bufreader"],
    run,
};

const PARTITIONS: u64 = 24;
const SERIES: u64 = 1500;
const TENANTS: usize = 2;

/// The name of a series, and the times of its first and last points.
type Series = (String, u64, u64);

fn write_metadata(root: &Path, partition: u64) -> PathBuf {
    let describe = |id| (word(id, 5000), scramble(id), scramble(id) + 3600);
    let series: Vec<Series> = (partition * SERIES..).take(SERIES as usize).map(describe).collect();
    let path = root.join(format!("meta-{partition}.json"));
    fs::write(&path, serde_json::to_vec(&series).unwrap()).unwrap();
    path
}

fn read_metadata(path: &Path, variant: Variant) -> Vec<Series> {
    let file = File::open(path).unwrap();
    match variant {
        Variant::Flawed => serde_json::from_reader(file).unwrap(),
        Variant::Fixed => serde_json::from_reader(BufReader::new(file)).unwrap(),
    }
}

fn open_partition(path: &Path, variant: Variant) -> u64 {
    let series = read_metadata(path, variant);
    series.iter().map(|(name, first, last)| digest(name.as_bytes()) + last - first).sum()
}

fn run(variant: Variant) -> u64 {
    let root = TempDir::new();
    let write = |partition| write_metadata(root.path(), partition);
    let paths: Vec<_> = (0..PARTITIONS).into_par_iter().map(write).collect();
    let partitions: Vec<_> = (0..TENANTS).flat_map(|_| &paths).collect();
    partitions.par_iter().map(|path| open_partition(path, variant)).sum()
}
