//! A page store keeps its `File` in a mutex, to seek and then read. The fix reads at an offset,
//! with no lock.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::sync::Mutex;

use crate::support::{BLOCK_BYTES, Corpus, TempDir, digest, scramble, sum_over_threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "locked_file",
    source: Some("SparrowDB#209"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::LockContention],
    functions: &["read_page"],
    advice: &[
        "read_at",
        "read_exact_at",
        "pread",
        "positional",
        "own file",
        "own handle",
        "each thread",
        "per thread",
        "per-thread",
        "thread-local",
        "thread_local",
    ],
    run,
};

const PAGES: u64 = 256;
const QUERIES: u64 = 25_000;
const QUERY_HOPS: usize = 6;
const NODE_BYTES: usize = 256;

type Page = [u8; BLOCK_BYTES];

enum PageStore {
    Seeking(Mutex<File>),
    Positional(File),
}

impl PageStore {
    fn read_page(&self, number: u64, page: &mut Page) {
        let offset = number * BLOCK_BYTES as u64;
        match self {
            Self::Seeking(file) => {
                let mut file = file.lock().unwrap();
                file.seek(SeekFrom::Start(offset)).unwrap();
                file.read_exact(page).unwrap();
            }
            Self::Positional(file) => file.read_exact_at(page, offset).unwrap(),
        }
    }
}

fn follow_edge(store: &PageStore, node: u64, page: &mut Page) -> u64 {
    store.read_page(node % PAGES, page);
    let slot = (node / PAGES) as usize % (BLOCK_BYTES / NODE_BYTES);
    scramble(node ^ digest(&page[slot * NODE_BYTES..][..NODE_BYTES]))
}

fn traverse(store: &PageStore, start: u64, page: &mut Page) -> u64 {
    (0..QUERY_HOPS).fold(start, |node, _| follow_edge(store, node, page))
}

fn run(variant: Variant) -> u64 {
    let (root, corpus) = (TempDir::new(), Corpus::new());
    let path = root.path().join("graph.pages");
    let pages: Vec<&[u8]> = (0..PAGES as usize).map(|page| corpus.block(page)).collect();
    fs::write(&path, pages.concat()).unwrap();
    let file = File::open(&path).unwrap();
    let store = match variant {
        Variant::Flawed => PageStore::Seeking(file.into()),
        Variant::Fixed => PageStore::Positional(file),
    };
    sum_over_threads(|reader| {
        let mut page = [0; BLOCK_BYTES];
        let starts = (0..QUERIES).map(|query| scramble(reader as u64 * QUERIES + query));
        starts.map(|start| traverse(&store, start, &mut page)).sum()
    })
}
