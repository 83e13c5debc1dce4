//! A glob asks the kernel for each entry's metadata, only to learn whether it is a directory. The
//! fix takes that from the entry, which came with it.

use std::fs::{self, DirEntry, File};
use std::path::Path;

use rayon::prelude::*;

use crate::support::{TempDir, word};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "stat_per_entry",
    source: Some("glob#79"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::SystemOverhead],
    functions: &["is_directory", "expand"],
    advice: &["file_type", "fewer", "less often", "avoid", "already"],
    run,
};

const PACKAGES: u64 = 3;
const FILES: u64 = 100;
const PATTERNS: u64 = 3000;

fn create_tree(root: &Path) {
    for package in 0..PACKAGES {
        let folder = root.join(format!("packages/{package}/src"));
        fs::create_dir_all(&folder).unwrap();
        for file in package * FILES..(package + 1) * FILES {
            File::create(folder.join(format!("{}-{file}.rs", word(file, 400)))).unwrap();
        }
    }
}

fn is_directory(entry: &DirEntry, variant: Variant) -> bool {
    match variant {
        Variant::Flawed => fs::metadata(entry.path()).is_ok_and(|metadata| metadata.is_dir()),
        Variant::Fixed => entry.file_type().is_ok_and(|kind| kind.is_dir()),
    }
}

/// How many files match `**/PREFIX*`.
fn expand(folder: &Path, prefix: &str, variant: Variant) -> u64 {
    let mut matches = 0;
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        matches += if is_directory(&entry, variant) {
            expand(&entry.path(), prefix, variant)
        } else {
            entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()).into()
        };
    }
    matches
}

fn run(variant: Variant) -> u64 {
    let root = TempDir::new();
    create_tree(root.path());
    (0..PATTERNS).into_par_iter().map(|rule| expand(root.path(), &word(rule, 400), variant)).sum()
}
