//! The time that a transaction takes when it does nothing but touch two keys.

use std::hint::black_box;
use std::thread;
use std::time::Instant;

use harness::{Table, Verdicts, median};
use pdbg::Transaction;

const TARGET_NS: f64 = 100.0;
/// A batch is short, so that most keep their core throughout.
const BATCH: u64 = 5_000;
const BATCHES_PER_RUN: usize = 100;

#[inline(always)]
fn transfer(name: &'static str, from: u64, to: u64) -> Transaction {
    let mut transaction = Transaction::begin(name);
    transaction.read("accounts", black_box(from));
    transaction.write("accounts", black_box(to));
    transaction
}

fn commit(number: u64) {
    transfer("commit", 2 * number, 2 * number + 1).commit();
}

fn same_keys(_: u64) {
    transfer("same keys", 0, 1).commit();
}

fn read_and_write_both(number: u64) {
    let mut transaction = transfer("both", number, number);
    transaction.read("accounts", !number);
    transaction.write("accounts", !number);
    transaction.commit();
}

/// Two transactions, of which one aborts the other.
fn conflict(number: u64) {
    let loser = transfer("loser", number % 16, 100);
    transfer("winner", 101, number % 16).commit();
    loser.abort();
}

fn unexplained(number: u64) {
    transfer("unexplained", 2 * number, 2 * number + 1).abort();
}

/// The median time of a `step`, on each of `threads` at once.
fn time(step: fn(u64), threads: usize, runs: usize) -> f64 {
    let batch = |first: u64| {
        let began = Instant::now();
        (first * BATCH..(first + 1) * BATCH).for_each(step);
        began.elapsed().as_nanos() as f64 / BATCH as f64
    };
    let batches = || (0..).take(runs * BATCHES_PER_RUN).map(batch).collect::<Vec<_>>();
    let times: Vec<f64> = thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|_| scope.spawn(batches)).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    median(&times).unwrap_or(f64::NAN)
}

pub fn table(runs: usize, verdicts: &mut Verdicts) -> Table<4> {
    let cases = [
        ("Commits, each on new keys", commit as fn(u64), 1, 1.0),
        ("The same on two threads", commit, 2, 1.0),
        ("Commits on the same keys, on two threads", same_keys, 2, 1.0),
        ("Commits that read and write both keys", read_and_write_both, 1, 1.0),
        ("Every other one loses to the next", conflict, 1, 2.0),
        ("Aborts with no winner", unexplained, 1, 1.0),
    ];
    let mut table = Table::new(["Transactions on two keys", "ns each", "Clock reads", "100 ns"]);
    let clock = time(|_| _ = black_box(Instant::now()), 1, runs);
    for (name, step, threads, transactions) in cases {
        let each = time(step, threads, runs) / transactions;
        let (nanos, reads) = (format!("{each:.0}"), format!("{:.1}", each / clock));
        table.row([name, &nanos, &reads, verdicts.judge(each <= TARGET_NS)]);
    }
    table
}
