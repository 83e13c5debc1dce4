//! What the programs share: threads, made-up input, and useful work to do on it.

use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::{env, fs, process, thread};

/// The length of a block of [`Corpus`].
pub const BLOCK_BYTES: usize = 16 << 10;

/// How many threads a program starts. With fewer than two, none of them would have its bug.
pub fn threads() -> usize {
    thread::available_parallelism().map_or(2, |count| count.get().max(2))
}

/// Runs `work` on each of [`threads`] with that thread's index, and adds up the results.
pub fn sum_over_threads(work: impl Fn(usize) -> u64 + Sync) -> u64 {
    let work = &work;
    thread::scope(|scope| {
        let workers: Vec<_> = (0..threads()).map(|me| scope.spawn(move || work(me))).collect();
        workers.into_iter().map(|worker| worker.join().unwrap()).sum()
    })
}

/// Sends standard output to `target`, as a shell would have.
pub fn redirect_stdout(target: impl AsRawFd) {
    // SAFETY: `target` is open, and standard output's descriptor stays open too.
    assert!(unsafe { libc::dup2(target.as_raw_fd(), libc::STDOUT_FILENO) } >= 0);
}

/// A pseudo-random number of 32 bits, so that sums of them do not overflow.
pub fn scramble(seed: u64) -> u64 {
    let spread = seed.wrapping_add(1).wrapping_mul(0xA076_1D64_78BD_642F);
    (spread ^ (spread >> 31)).wrapping_mul(0xE703_7ED1_A0B4_28DB) >> 32
}

/// A hash of 32 bits that takes about a nanosecond for each byte.
pub fn digest(bytes: &[u8]) -> u64 {
    let step = |hash: u32, byte: &u8| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193);
    bytes.iter().fold(0x811C_9DC5, step).into()
}

/// One of `vocabulary` words of three to ten letters.
pub fn word(seed: u64, vocabulary: u64) -> String {
    let id = scramble(seed) % vocabulary;
    (0..3 + id % 8).map(|at| char::from(b'a' + (scramble(id * 16 + at) % 26) as u8)).collect()
}

/// The bytes that a greedy LZ77 coder would write for `block`.
pub fn compressed_len(block: &[u8]) -> u64 {
    let mut last_seen = [0_u32; 1 << 12];
    let (mut at, mut written) = (1, 1);
    while let Some(prefix) = block[at..].first_chunk() {
        let slot = &mut last_seen[scramble(u32::from_le_bytes(*prefix).into()) as usize >> 20];
        let earlier = &block[*slot as usize..];
        let matched = earlier.iter().zip(&block[at..]).take_while(|(old, new)| old == new).count();
        *slot = at as u32;
        (at, written) =
            if matched >= 4 { (at + matched, written + 3) } else { (at + 1, written + 1) };
    }
    written
}

/// Lines of words. It stands for an input of any size, and is quick to make.
pub struct Corpus(String);

impl Corpus {
    const BLOCKS: usize = 16;

    pub fn new() -> Self {
        let mut text = String::new();
        let mut count = 0;
        while text.len() < Self::BLOCKS * BLOCK_BYTES {
            count += 1;
            text += &word(count, 1500);
            text.push(if count % 10 == 0 { '\n' } else { ' ' });
        }
        Self(text)
    }

    /// Any `index` will do: the blocks repeat.
    pub fn block(&self, index: usize) -> &[u8] {
        &self.0.as_bytes()[index % Self::BLOCKS * BLOCK_BYTES..][..BLOCK_BYTES]
    }

    pub fn lines(&self) -> Vec<&str> {
        self.0.lines().collect()
    }
}

/// A new directory under `TMPDIR`, removed when this is dropped.
pub struct TempDir(PathBuf);

impl TempDir {
    pub fn new() -> Self {
        let path = env::temp_dir().join(format!("bug-{}", process::id()));
        fs::create_dir(&path).unwrap();
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for TempDir {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}
