//! An unzipper has one thread for each core, and each spends most of its time waiting for a remote
//! archive. The fix has more threads than cores. The server is in this process, and sleeps for the
//! network's latency.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use crate::support::{BLOCK_BYTES, Corpus, compressed_len, threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "blocked_pool",
    source: Some("ripunzip#117"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::IoBound],
    functions: &["fetch_entry", "extract_entry", "unzip", "run"],
    advice: &[
        "more threads",
        "larger pool",
        "bigger pool",
        "num_threads",
        "async",
        "overlap",
        "prefetch",
        "read ahead",
        "read-ahead",
        "pipelin",
        "in flight",
        "concurren",
        "batch",
    ],
    run,
};

const ENTRIES: usize = 500;
const INFLATE_PASSES: usize = 12;
const LATENCY: Duration = Duration::from_millis(3);
const FIXED_THREADS_PER_CORE: usize = 8;

fn serve_archive(mut client: UnixStream, archive: &Corpus) {
    let mut request = [0; size_of::<usize>()];
    while client.read_exact(&mut request).is_ok() {
        thread::sleep(LATENCY);
        client.write_all(archive.block(usize::from_le_bytes(request))).unwrap();
    }
}

fn fetch_entry(mut server: &UnixStream, entry: usize, bytes: &mut [u8]) {
    server.write_all(&entry.to_le_bytes()).unwrap();
    server.read_exact(bytes).unwrap();
}

fn extract_entry(server: &UnixStream, entry: usize) -> u64 {
    let mut bytes = [0; BLOCK_BYTES];
    fetch_entry(server, entry, &mut bytes);
    (0..INFLATE_PASSES).map(|pass| compressed_len(&bytes[pass..])).sum()
}

fn unzip(connections: &[UnixStream]) -> u64 {
    let pool = ThreadPoolBuilder::new().num_threads(connections.len()).build().unwrap();
    let extract = |entry| extract_entry(&connections[pool.current_thread_index().unwrap()], entry);
    pool.install(|| (0..ENTRIES).into_par_iter().map(extract).sum())
}

fn run(variant: Variant) -> u64 {
    let archive = &Corpus::new();
    let workers = match variant {
        Variant::Flawed => threads(),
        Variant::Fixed => threads() * FIXED_THREADS_PER_CORE,
    };
    thread::scope(|scope| {
        let connect = |_| {
            let (near, far) = UnixStream::pair().unwrap();
            scope.spawn(move || serve_archive(far, archive));
            near
        };
        unzip(&(0..workers).map(connect).collect::<Vec<_>>())
    })
}
