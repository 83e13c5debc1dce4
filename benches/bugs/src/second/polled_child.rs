//! A tool runs a short command for each file, and enforces its time limit with `try_wait` between
//! sleeps of 50 ms. The fix waits for the command on a thread, and for that thread with a timeout.

use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::support::{Corpus, compressed_len, sum_over_threads};
use crate::{Bug, Kind, Variant};

pub const BUG: Bug = Bug {
    name: "polled_child",
    source: Some("patchloom#39"),
    binary: "bug",
    file: file!(),
    kinds: &[Kind::InappropriateSync],
    functions: &["wait_by_polling"],
    advice: &["block", "wait()", "wait for", "wait on", "recv", "wake"],
    run,
};

const FILES_PER_THREAD: usize = 16;
const FILE_BLOCKS: usize = 300;
const TIME_LIMIT: Duration = Duration::from_secs(30);
const POLL_PERIOD: Duration = Duration::from_millis(50);

fn wait_by_polling(mut child: Child) -> Option<ExitStatus> {
    let began = Instant::now();
    while began.elapsed() < TIME_LIMIT {
        if let Some(status) = child.try_wait().unwrap() {
            return Some(status);
        }
        thread::sleep(POLL_PERIOD);
    }
    None
}

fn wait_on_thread(mut child: Child) -> Option<ExitStatus> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(child.wait().unwrap()));
    receiver.recv_timeout(TIME_LIMIT).ok()
}

fn validate(script: &str, variant: Variant) {
    let child = Command::new("sh").args(["-c", script]).spawn().unwrap();
    let status = match variant {
        Variant::Flawed => wait_by_polling(child),
        Variant::Fixed => wait_on_thread(child),
    };
    assert!(status.is_some_and(|status| status.success()));
}

fn patch_file(file: usize, corpus: &Corpus, variant: Variant) -> u64 {
    let backup_len =
        (file..file + FILE_BLOCKS).map(|block| compressed_len(corpus.block(block))).sum();
    validate(&format!("test {backup_len} -gt 0"), variant);
    backup_len
}

fn run(variant: Variant) -> u64 {
    let corpus = Corpus::new();
    sum_over_threads(|_| (0..FILES_PER_THREAD).map(|file| patch_file(file, &corpus, variant)).sum())
}
