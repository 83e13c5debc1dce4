//! Threads write under standard output's lock to a pipe that a child process reads slowly. The
//! "fix" takes no lock and gains nothing, since the pipe is the limit. It has no tracker source.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;
use std::{env, thread};

use crate::support::{Corpus, digest, redirect_stdout, sum_over_threads, threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "slow_pipe",
    source: None,
    binary: "bug",
    file: file!(),
    kinds: &[Kind::IoBound],
    functions: &["emit"],
    advice: &["reader", "reads", "consumer", "other end", "less", "fewer", "compress"],
    run,
};

/// Makes the binary the child.
pub const READER_OPTION: &str = "--read-slowly";

const PAGES: usize = 7000;
/// A pipe keeps writes of this size whole, so they need no lock.
const PAGE_BYTES: usize = 4096;
const PAGES_PER_READ: u64 = 8;

/// The child's `main`.
pub fn read_slowly() -> ExitCode {
    let read = || io::stdin().take(PAGES_PER_READ * PAGE_BYTES as u64);
    while io::copy(&mut read(), &mut io::sink()).unwrap() > 0 {
        thread::sleep(Duration::from_millis(1));
    }
    ExitCode::SUCCESS
}

fn emit(page: &[u8], unlocked: Option<&File>) {
    match unlocked {
        None => io::stdout().write_all(page).unwrap(),
        Some(mut pipe) => pipe.write_all(page).unwrap(),
    }
}

fn export_pages(me: usize, corpus: &Corpus, unlocked: Option<&File>) -> u64 {
    let (mut page, mut checksum) = ([b'\n'; PAGE_BYTES], 0);
    for index in (me..PAGES).step_by(threads()) {
        page[..PAGE_BYTES - 1].copy_from_slice(&corpus.block(index)[..PAGE_BYTES - 1]);
        checksum += digest(&page);
        emit(&page, unlocked);
    }
    checksum
}

fn run(variant: Variant) -> u64 {
    let mut command = Command::new(env::current_exe().unwrap());
    let mut reader = command.arg(READER_OPTION).stdin(Stdio::piped()).spawn().unwrap();
    redirect_stdout(reader.stdin.take().unwrap());
    let duplicate = || File::from(io::stdout().as_fd().try_clone_to_owned().unwrap());
    let (corpus, unlocked) = (Corpus::new(), (variant == Variant::Fixed).then(duplicate));
    let checksum = sum_over_threads(|me| export_pages(me, &corpus, unlocked.as_ref()));
    // The reader ends when the last descriptor of the pipe is closed.
    drop(unlocked);
    redirect_stdout(File::create("/dev/null").unwrap());
    assert!(reader.wait().unwrap().success());
    checksum
}
