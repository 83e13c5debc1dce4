//! A package manager maps each small record file into memory to parse it, and unmaps it afterwards.
//! The fix maps only large files, and reads the rest.

use std::fs::{self, File};
use std::io::Read;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::{ptr, slice};

use rayon::prelude::*;

use crate::support::{Corpus, TempDir, digest};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "map_per_record",
    source: Some("rattler#1697"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::SystemOverhead],
    functions: &["parse_mapped", "load_record"],
    advice: &[
        "read",
        "pread",
        "buffer",
        "reuse",
        "keep",
        "avoid mmap",
        "instead of mmap",
        "fewer map",
        "map once",
    ],
    run,
};

const RECORDS: usize = 200;
const LOADS: usize = 80_000;
const RECORD_BYTES: usize = 3000;
const MIN_MAPPED_BYTES: usize = 64 << 10;

fn parse_mapped(file: &File, len: usize) -> u64 {
    // SAFETY: the kernel chooses the address, and `file` is open for reading.
    let start = unsafe {
        libc::mmap(ptr::null_mut(), len, libc::PROT_READ, libc::MAP_SHARED, file.as_raw_fd(), 0)
    };
    assert_ne!(start, libc::MAP_FAILED);
    // SAFETY: `len` bytes are mapped, and nothing changes the file.
    let record = digest(unsafe { slice::from_raw_parts(start.cast(), len) });
    // SAFETY: nothing borrows the mapping any more.
    assert_eq!(unsafe { libc::munmap(start, len) }, 0);
    record
}

fn load_record(path: &Path, variant: Variant) -> u64 {
    let mut file = File::open(path).unwrap();
    let len = file.metadata().unwrap().len() as usize;
    if variant == Variant::Flawed || len >= MIN_MAPPED_BYTES {
        return parse_mapped(&file, len);
    }
    let mut bytes = vec![0; len];
    file.read_exact(&mut bytes).unwrap();
    digest(&bytes)
}

fn run(variant: Variant) -> u64 {
    let (corpus, prefix) = (Corpus::new(), TempDir::new());
    let install = |record| {
        let path = prefix.path().join(format!("{record}.json"));
        fs::write(&path, &corpus.block(record)[record..][..RECORD_BYTES]).unwrap();
        path
    };
    let paths: Vec<_> = (0..RECORDS).map(install).collect();
    (0..LOADS).into_par_iter().map(|load| load_record(&paths[load % RECORDS], variant)).sum()
}
