//! A `du` walks with `tokio::fs`, which hands each call to a blocking thread and back. The fix
//! walks with `std::fs`, in one `spawn_blocking`.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{TempDir, threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "async_disk_usage",
    source: Some("tokio#3664"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::FineGrained],
    functions: &["measure_tree"],
    advice: &[
        "batch",
        "chunk",
        "std::fs",
        "one spawn_blocking",
        "one `spawn_blocking",
        "larger",
        "coarser",
    ],
    run,
};

const FOLDERS: usize = 4;
const FILES: usize = 50;
const SCANS: usize = 160;

fn create_tree(root: &Path) {
    for folder in (0..FOLDERS).map(|folder| root.join(folder.to_string())) {
        fs::create_dir(&folder).unwrap();
        for file in 0..FILES {
            let created = fs::File::create(folder.join(format!("{file}.dat"))).unwrap();
            created.set_len(1000 * file as u64).unwrap();
        }
    }
}

async fn measure_tree(root: &Path) -> u64 {
    let (mut pending, mut bytes) = (vec![root.to_owned()], 0);
    while let Some(path) = pending.pop() {
        let metadata = tokio::fs::symlink_metadata(&path).await.unwrap();
        if metadata.is_dir() {
            let mut entries = tokio::fs::read_dir(&path).await.unwrap();
            while let Some(entry) = entries.next_entry().await.unwrap() {
                pending.push(entry.path());
            }
        } else {
            bytes += metadata.len();
        }
    }
    bytes
}

fn measure_blocking(path: &Path) -> u64 {
    let metadata = fs::symlink_metadata(path).unwrap();
    if !metadata.is_dir() {
        return metadata.len();
    }
    fs::read_dir(path).unwrap().map(|entry| measure_blocking(&entry.unwrap().path())).sum()
}

async fn watch_usage(root: PathBuf, variant: Variant) -> u64 {
    let mut total = 0;
    for _ in 0..SCANS {
        let root = root.clone();
        total += match variant {
            Variant::Flawed => measure_tree(&root).await,
            Variant::Fixed => {
                tokio::task::spawn_blocking(move || measure_blocking(&root)).await.unwrap()
            }
        };
    }
    total
}

fn run(variant: Variant) -> u64 {
    let (root, runtime) = (TempDir::new(), tokio::runtime::Runtime::new().unwrap());
    create_tree(root.path());
    let start = |_| runtime.spawn(watch_usage(root.path().to_owned(), variant));
    let tasks: Vec<_> = (0..threads()).map(start).collect();
    tasks.into_iter().map(|task| runtime.block_on(task).unwrap()).sum()
}
