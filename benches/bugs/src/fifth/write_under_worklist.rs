//! A writer pops from a locked list in the condition of an `if let`, so the producer cannot push
//! while a file is written. The fix pops in a statement of its own. Here the writer sleeps on a
//! condition variable when the list is empty.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread;

use crate::support::{Corpus, TempDir, compressed_len, digest};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "write_under_worklist",
    source: Some("wasm-tools#2491"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::LockContention],
    functions: &["write_modules", "pending"],
    advice: &[
        "outside",
        "out of the lock",
        "drop the guard",
        "release",
        "shorter",
        "unlock",
        "own statement",
        "channel",
    ],
    run,
};

const MODULES: usize = 3000;
const LARGE_MODULE_EVERY: usize = 25;
const LARGE_MODULE_BLOCKS: usize = 160;
const MUTATION_PASSES: usize = 3;
const KEPT_FILES: usize = 4;

#[derive(Default)]
struct Worklist {
    modules: Vec<Vec<u8>>,
    is_finished: bool,
}

#[derive(Default)]
struct Shared {
    worklist: Mutex<Worklist>,
    changed: Condvar,
}

impl Shared {
    fn pending(&self) -> MutexGuard<'_, Worklist> {
        let is_idle = |list: &mut Worklist| list.modules.is_empty() && !list.is_finished;
        self.changed.wait_while(self.worklist.lock().unwrap(), is_idle).unwrap()
    }
}

fn mutate(seed: usize, corpus: &Corpus) -> Vec<u8> {
    let blocks = if seed.is_multiple_of(LARGE_MODULE_EVERY) { LARGE_MODULE_BLOCKS } else { 1 };
    let mut module = corpus.block(seed).repeat(blocks);
    for pass in 0..MUTATION_PASSES {
        module[compressed_len(corpus.block(seed + pass)) as usize] ^= 1;
    }
    module
}

fn produce_modules(shared: &Shared, corpus: &Corpus) {
    for seed in 0..MODULES {
        let module = mutate(seed, corpus);
        shared.worklist.lock().unwrap().modules.push(module);
        shared.changed.notify_one();
    }
    shared.worklist.lock().unwrap().is_finished = true;
    shared.changed.notify_one();
}

fn save(directory: &Path, count: usize, module: &[u8]) -> u64 {
    let path = directory.join(format!("{}-{}.wasm", module.len(), count % KEPT_FILES));
    let mut file = File::options().write(true).create(true).truncate(false).open(path).unwrap();
    file.write_all(module).unwrap();
    digest(module)
}

fn write_modules(shared: &Shared, directory: &Path, variant: Variant) -> u64 {
    let mut checksum = 0;
    for count in 0.. {
        if variant == Variant::Fixed {
            let Some(module) = shared.pending().modules.pop() else { break };
            checksum += save(directory, count, &module);
        } else if let Some(module) = shared.pending().modules.pop() {
            checksum += save(directory, count, &module);
        } else {
            break;
        }
    }
    checksum
}

fn run(variant: Variant) -> u64 {
    let (corpus, directory, shared) = (Corpus::new(), TempDir::new(), Shared::default());
    thread::scope(|scope| {
        let writer = scope.spawn(|| write_modules(&shared, directory.path(), variant));
        produce_modules(&shared, &corpus);
        writer.join().unwrap()
    })
}
