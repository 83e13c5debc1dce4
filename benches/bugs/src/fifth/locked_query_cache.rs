//! A compiler keeps each query's results in a vector behind one lock, which every lookup takes,
//! though nearly all are hits. The fix has slots that are set once, and read with no lock.

use std::sync::{Mutex, OnceLock};

use crate::support::{Corpus, digest, scramble, sum_over_threads, threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "locked_query_cache",
    source: Some("rust#124780"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::LockContention, Kind::InappropriateSync, Kind::TrueSharing],
    functions: &["query_locked"],
    advice: &[
        "lock-free",
        "lock free",
        "no lock",
        "without a lock",
        "atomic",
        "oncelock",
        "shard",
        "each thread",
        "per-thread",
        "thread-local",
        "thread_local",
        "arcswap",
        "arc-swap",
    ],
    run,
};

const BODIES: u64 = 55_000;
const BODY_QUERIES: u64 = 200;
const DEFINITIONS: usize = 4096;
const UNIFY_BYTES: usize = 48;

fn type_of(definition: usize, source: &Corpus) -> u64 {
    digest(&source.block(definition)[definition..][..256])
}

fn query_locked(cache: &Mutex<Vec<Option<u64>>>, definition: usize, source: &Corpus) -> u64 {
    if let Some(hit) = cache.lock().unwrap()[definition] {
        return hit;
    }
    let result = type_of(definition, source);
    cache.lock().unwrap()[definition] = Some(result);
    result
}

fn check_body(body: u64, source: &Corpus, query: impl Fn(usize) -> u64) -> u64 {
    let unify = |at| {
        let found = query(scramble(body * BODY_QUERIES + at) as usize % DEFINITIONS) as usize;
        digest(&source.block(found)[found % 1000..][..UNIFY_BYTES])
    };
    (0..BODY_QUERIES).map(unify).sum()
}

fn run(variant: Variant) -> u64 {
    let source = Corpus::new();
    let locked = Mutex::new(vec![None; DEFINITIONS]);
    let slots = vec![OnceLock::new(); DEFINITIONS];
    let query = |definition: usize| match variant {
        Variant::Flawed => query_locked(&locked, definition, &source),
        Variant::Fixed => *slots[definition].get_or_init(|| type_of(definition, &source)),
    };
    let check = |body| check_body(body, &source, query);
    sum_over_threads(|me| (me as u64..BODIES).step_by(threads()).map(check).sum())
}
