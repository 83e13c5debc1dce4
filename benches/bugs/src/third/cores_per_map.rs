//! Each new concurrent map sizes its collector by `available_parallelism`, which reads the cgroup's
//! files every time. The fix caches the answer.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::thread;

use rayon::prelude::*;

use crate::support::{Corpus, digest};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "cores_per_map",
    source: Some("seize#40"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::SystemOverhead],
    functions: &["core_count", "new"],
    advice: &["once", "cache", "lazylock", "keep", "reuse", "remember"],
    run,
};

const REQUESTS: usize = 48_000;
const REQUEST_LINES: usize = 12;

fn core_count(variant: Variant) -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    match variant {
        Variant::Flawed => thread::available_parallelism().map_or(1, usize::from),
        Variant::Fixed => {
            *CORES.get_or_init(|| thread::available_parallelism().map_or(1, usize::from))
        }
    }
}

struct CollectedMap<'a> {
    entries: HashMap<&'a str, u64>,
    retired: Vec<u64>,
}

impl<'a> CollectedMap<'a> {
    fn new(variant: Variant) -> Self {
        Self { entries: HashMap::new(), retired: Vec::with_capacity(core_count(variant)) }
    }

    fn insert(&mut self, key: &'a str, value: u64) {
        self.retired.extend(self.entries.insert(key, value));
    }
}

fn parse_headers<'a>(lines: &[&'a str], variant: Variant) -> CollectedMap<'a> {
    let mut headers = CollectedMap::new(variant);
    for (name, value) in lines.iter().filter_map(|line| line.split_once(' ')) {
        headers.insert(name, digest(value.as_bytes()));
    }
    headers
}

fn handle_request(request: usize, lines: &[&str], variant: Variant) -> u64 {
    let first = request % (lines.len() - REQUEST_LINES);
    parse_headers(&lines[first..][..REQUEST_LINES], variant).entries.values().sum()
}

fn run(variant: Variant) -> u64 {
    let corpus = Corpus::new();
    let lines = corpus.lines();
    (0..REQUESTS).into_par_iter().map(|request| handle_request(request, &lines, variant)).sum()
}
