//! A build cache gives each command a `pre_exec` hook, so std forks the whole server where it would
//! have used `posix_spawn`. The fix omits the hook for commands that do not need it.

use std::os::unix::process::CommandExt;
use std::process::Command;

use rayon::prelude::*;

use crate::support::{BLOCK_BYTES, Corpus, digest};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "fork_per_command",
    source: Some("sccache#2827"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::SystemOverhead],
    functions: &["preprocess", "share_jobserver"],
    advice: &[
        "posix_spawn",
        "vfork",
        "pre_exec",
        "avoid fork",
        "avoid the fork",
        "without fork",
        "instead of fork",
        "fork server",
        "helper process",
    ],
    run,
};

const CACHE_ENTRIES: usize = 6000;
const SOURCES: usize = 300;

/// A real hook would keep the jobserver's pipe open. Any hook rules out `posix_spawn`.
fn share_jobserver(command: &mut Command) {
    // SAFETY: the hook does nothing, so it is safe between `fork` and `exec`.
    unsafe { command.pre_exec(|| Ok(())) };
}

fn preprocess(source: usize, variant: Variant) -> Vec<u8> {
    let mut command = Command::new("echo");
    command.arg(format!("unit-{source}.c"));
    if variant == Variant::Flawed {
        share_jobserver(&mut command);
    }
    command.output().unwrap().stdout
}

fn run(variant: Variant) -> u64 {
    let corpus = Corpus::new();
    let cache: Vec<Box<[u8; BLOCK_BYTES]>> = (0..CACHE_ENTRIES)
        .into_par_iter()
        .map(|entry| Box::new(corpus.block(entry).try_into().unwrap()))
        .collect();
    let compile = |source| {
        let key = digest(&preprocess(source, variant));
        digest(&*cache[key as usize % CACHE_ENTRIES])
    };
    (0..SOURCES).into_par_iter().map(compile).sum()
}
