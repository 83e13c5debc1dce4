//! A service limits glibc to one arena to save memory, as `MALLOC_ARENA_MAX=1` does, and its
//! threads then queue in `malloc` and `free`. The fix lifts the limit. It has no tracker source.

use crate::support::{Corpus, digest, sum_over_threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "one_arena",
    source: None,
    binary: "bug",
    file: file!(),
    kinds: &[Kind::AllocatorContention],
    functions: &["limit_arenas", "tokenize", "index_document"],
    advice: &["arena", "jemalloc", "mimalloc"],
    run,
};

const DOCUMENTS: usize = 3200;
const DOCUMENT_LINES: usize = 100;

fn limit_arenas() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and no other thread has started.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

fn tokenize(line: &str) -> Vec<String> {
    let mut tokens = Vec::with_capacity(16);
    tokens.extend(line.split(' ').map(str::to_ascii_uppercase));
    tokens
}

fn index_document(lines: &[&str]) -> u64 {
    let sentences: Vec<Vec<String>> = lines.iter().map(|line| tokenize(line)).collect();
    sentences.iter().flatten().map(|token| digest(token.as_bytes())).sum()
}

fn run(variant: Variant) -> u64 {
    if variant == Variant::Flawed {
        limit_arenas();
    }
    let corpus = Corpus::new();
    let lines = corpus.lines();
    let documents = || lines.chunks(DOCUMENT_LINES).cycle().take(DOCUMENTS);
    sum_over_threads(|_| documents().map(index_document).sum())
}
