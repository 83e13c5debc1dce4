//! Readers that only `guilty` can abort, among far more commits of `innocent`.

use std::hint::spin_loop;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use harness::{Table, Verdicts, grouped};
use pdbg::Transaction;

const TARGET: f64 = 0.95;
const RUN: Duration = Duration::from_millis(200);
/// The keys that `guilty` writes in turn are spread over this many versions.
const CELLS: u64 = 16;

#[derive(Clone, Copy)]
struct Case {
    name: &'static str,
    readers: usize,
    /// The keys that a reader reads besides, and how long it then takes.
    more_reads: u64,
    life: Duration,
    /// The innocent commits before each guilty one.
    innocents: u64,
    /// From a write's taking effect to its `commit`.
    lag: Duration,
    /// The version is odd during the lag, and a reader that sees that aborts at once.
    locks: bool,
}

const BRIEF: Case = Case {
    name: "Transactions of 0.1 µs",
    readers: 1,
    more_reads: 0,
    life: Duration::ZERO,
    innocents: 20,
    lag: Duration::ZERO,
    locks: false,
};
const MICRO: Duration = Duration::from_micros(1);

const CASES: [Case; 7] = [
    BRIEF,
    Case { name: "Readers of 20 µs", life: MICRO.saturating_mul(20), innocents: 500, ..BRIEF },
    Case { name: "Readers of 5 ms", life: MICRO.saturating_mul(5_000), innocents: 50_000, ..BRIEF },
    Case { name: "Readers of 200,000 keys", more_reads: 200_000, innocents: 50_000, ..BRIEF },
    Case {
        name: "The winner commits 50 µs late",
        life: MICRO,
        lag: MICRO.saturating_mul(50),
        ..BRIEF
    },
    Case { name: "Readers spin on its lock", lag: MICRO.saturating_mul(50), locks: true, ..BRIEF },
    Case { name: "The same, with six readers", readers: 6, lag: MICRO, locks: true, ..BRIEF },
];

fn spin(time: Duration) {
    if !time.is_zero() {
        let began = Instant::now();
        while began.elapsed() < time {
            spin_loop();
        }
    }
}

/// The key that is being written, and the versions.
#[derive(Default)]
struct Store {
    versions: [AtomicU64; CELLS as usize],
    rounds: AtomicU64,
}

impl Case {
    fn write(self, store: &Store, until: Instant) {
        let mut fresh = 1 << 32..;
        while Instant::now() < until {
            for key in fresh.by_ref().take(self.innocents as usize) {
                let mut innocent = Transaction::begin("innocent");
                innocent.write("rows", key);
                innocent.commit();
            }
            let key = store.rounds.load(SeqCst) / 64 % CELLS;
            let version = &store.versions[key as usize];
            let mut guilty = Transaction::begin("guilty");
            guilty.write("rows", key);
            version.fetch_add(if self.locks { 1 } else { 2 }, SeqCst);
            spin(self.lag);
            version.fetch_add(self.locks.into(), SeqCst);
            guilty.commit();
            store.rounds.fetch_add(1, SeqCst);
        }
    }

    /// Returns how often it aborted.
    fn read(self, store: &Store, until: Instant) -> u64 {
        let mut aborts = 0;
        while Instant::now() < until {
            let key = store.rounds.load(SeqCst) / 64 % CELLS;
            let mut reader = Transaction::begin("reader");
            reader.read("rows", key);
            let before = store.versions[key as usize].load(SeqCst);
            (0..self.more_reads)
                .for_each(|more| reader.read("rows", CELLS + more * 7_919 % 1_000_003));
            spin(self.life);
            if before.is_multiple_of(2) && before == store.versions[key as usize].load(SeqCst) {
                reader.commit();
            } else {
                reader.abort();
                aborts += 1;
            }
        }
        aborts
    }

    /// The true aborts, those in the report, those of them that it charges to `guilty`, and all commits.
    fn run(self) -> [u64; 4] {
        let (store, until) = (&Store::default(), Instant::now() + RUN);
        let (aborts, report) = pdbg::profile(|| {
            thread::scope(|scope| {
                let spawn = |_| scope.spawn(move || self.read(store, until));
                let readers: Vec<_> = (0..self.readers).map(spawn).collect();
                self.write(store, until);
                readers.into_iter().map(|reader| reader.join().unwrap()).sum()
            })
        });
        let rows = report.conflicts.iter();
        let guilty = rows.clone().filter(|row| row.by == "guilty" && row.key < Some(CELLS));
        let commits = report.transactions.iter().map(|row| row.commits).sum();
        [aborts, rows.map(|row| row.aborts).sum(), guilty.map(|row| row.aborts).sum(), commits]
    }
}

pub fn table(runs: usize, verdicts: &mut Verdicts) -> Table<6> {
    let mut table =
        Table::new(["Program", "Commits", "Aborts", "Counted", "To the winner", "All, and 95%"]);
    for case in CASES {
        let add = |sum: [u64; 4], run: [u64; 4]| std::array::from_fn(|n| sum[n] + run[n]);
        let [aborts, counted, charged, commits] = (0..runs).map(|_| case.run()).fold([0; 4], add);
        let share = charged as f64 / aborts as f64;
        let verdict = verdicts.judge(counted == aborts && share >= TARGET);
        let [commits, aborts, counted] = [commits, aborts, counted].map(grouped);
        table.row([
            case.name,
            &commits,
            &aborts,
            &counted,
            &format!("{:.2}%", 100.0 * share),
            verdict,
        ]);
    }
    table
}
