//! Code runs under a lock that it does not need. The fix moves it out.

use std::hint::black_box;
use std::io::{self, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use ledger::Ledger;
use pdbg::probe;
use pdbg::report::FindingKind;
use pdbg::sync::{Barrier, Mutex, RwLock, mpsc};

use super::Culprit::{Function, Probe};
use super::Waits::{At, In, Nobody};
use super::{Kind, Planted, Variant};
use crate::work::{STEPS_PER_MICRO, compute, on_threads, side_by_side, sleep};

const KIND: Kind = Kind(FindingKind::LockContention);

pub const PROGRAMS: &[Planted] = &[
    KIND.row("mutex-long-holds", long_holds, Probe("encode"), At("total")),
    KIND.row("mutex-short-holds", short_holds, Probe("encode"), At("total")),
    KIND.row("mutex-frequent-user", frequent_user, Probe("rebuild"), At("index")),
    KIND.row("mutex-work-queue", work_queue, Probe("encode"), At("jobs")),
    KIND.row("mutex-chain", chain, Probe("flush"), At("step")),
    KIND.row("rwlock-slow-writer", slow_writer, Probe("rebuild"), At("index")),
    KIND.row("rwlock-slow-readers", slow_readers, Probe("export"), At("index")),
    KIND.row("mutex-std-long-holds", std_long_holds, Probe("encode"), In("tally")),
    KIND.row("mutex-std-short-holds", std_short_holds, Probe("encode"), In("tally")),
    KIND.row("mutex-in-dependency", in_dependency, Function("checksum"), In("post")),
    KIND.row("stdout-lock", stdout_lock, Probe("encode"), In("print_rows")),
    KIND.row("mutex-receiver", shared_receiver, Probe("encode"), At("jobs")),
    KIND.row("spin-try-lock", spin_try_lock, Probe("encode"), Nobody),
    KIND.row("spin-lock", spin_lock, Probe("encode"), Nobody),
];

/// Work outside the lock, which is never to blame.
#[probe]
fn prepare(micros: u64) -> u64 {
    compute(micros)
}

#[probe]
fn encode(micros: u64) -> u64 {
    compute(micros)
}

#[probe]
fn rebuild() -> u64 {
    compute(4_000)
}

/// A guard and the result of `work`, which runs under the lock, or once fixed, before it is taken.
fn locked<G, T>(variant: Variant, lock: impl FnOnce() -> G, work: impl FnOnce() -> T) -> (G, T) {
    match variant {
        Variant::Flawed => (lock(), work()),
        Variant::Fixed => {
            let result = work();
            (lock(), result)
        }
    }
}

/// One thread's updates of a total, each with a quarter as much work before the lock as under it.
#[probe]
fn tally<G>(variant: Variant, hold_micros: u64, lock: impl Fn() -> G)
where
    G: std::ops::DerefMut<Target = u64>,
{
    for _ in 0..240_000 / hold_micros {
        prepare(hold_micros / 4);
        let (mut total, value) = locked(variant, &lock, || encode(hold_micros));
        *total ^= value;
    }
}

fn long_holds(variant: Variant) {
    let total = Mutex::named("total", 0);
    on_threads(2, |_| tally(variant, 2_000, || total.lock().unwrap()));
}

/// A hold is about as long as the lock's spinning, and shorter than a wake-up.
fn short_holds(variant: Variant) {
    let total = Mutex::named("total", 0);
    on_threads(2, |_| tally(variant, 4, || total.lock().unwrap()));
}

fn std_long_holds(variant: Variant) {
    let total = std::sync::Mutex::new(0);
    on_threads(2, |_| tally(variant, 2_000, || total.lock().unwrap()));
}

fn std_short_holds(variant: Variant) {
    let total = std::sync::Mutex::new(0);
    on_threads(2, |_| tally(variant, 8, || total.lock().unwrap()));
}

/// Many requests, each with one brief use of an index.
#[probe]
fn serve(use_index: impl Fn(u64)) {
    for _ in 0..6_000 {
        use_index(prepare(50));
    }
}

/// A few long rebuilds of that index.
#[probe]
fn maintain<G>(variant: Variant, lock: impl Fn() -> G)
where
    G: std::ops::DerefMut<Target = u64>,
{
    for _ in 0..60 {
        prepare(1_000);
        let (mut index, rebuilt) = locked(variant, &lock, rebuild);
        *index = rebuilt;
    }
}

/// A decoy: `serve` takes the lock a hundred times as often as the culprit.
fn frequent_user(variant: Variant) {
    let index = Mutex::named("index", 0);
    side_by_side(
        || serve(|key| *index.lock().unwrap() ^= key),
        || maintain(variant, || index.lock().unwrap()),
    );
}

/// A writer keeps a reader out.
fn slow_writer(variant: Variant) {
    let index = RwLock::named("index", 0);
    side_by_side(
        || serve(|key| _ = black_box(*index.read().unwrap() ^ key)),
        || maintain(variant, || index.write().unwrap()),
    );
}

/// Two readers keep a writer out. They spend half of each hold off the CPU, so that between them
/// they leave it a core.
fn slow_readers(variant: Variant) {
    #[probe]
    fn export() {
        compute(2_000);
        sleep(2_000);
    }

    let index = RwLock::named("index", 0);
    let read = |_| {
        for _ in 0..50 {
            sleep(1_500);
            let (index, ()) = locked(variant, || index.read().unwrap(), export);
            black_box(*index);
        }
    };
    side_by_side(|| serve(|key| *index.write().unwrap() ^= key), || on_threads(2, read));
}

/// The guard in a `while let` lives to the end of the body, so one job runs at a time.
fn work_queue(variant: Variant) {
    let jobs = Mutex::named("jobs", vec![2_000; 250]);
    on_threads(2, |_| match variant {
        Variant::Flawed => {
            while let Some(job) = jobs.lock().unwrap().pop() {
                encode(job);
            }
        }
        Variant::Fixed => loop {
            let Some(job) = jobs.lock().unwrap().pop() else { break };
            encode(job);
        },
    });
}

/// One worker waits at a barrier for another, which waits for a journal that a third thread holds
/// while it writes. The first never touches the journal, and its waits are the ones judged.
fn chain(variant: Variant) {
    #[probe]
    fn flush() {
        sleep(9_000);
    }

    let (journal, barrier) = (Mutex::named("journal", Vec::new()), Barrier::named("step", 2));
    let work = |thread| {
        for _ in 0..280 {
            let entry = prepare(1_000);
            if thread == 1 {
                journal.lock().unwrap().push(entry);
            }
            barrier.wait();
        }
    };
    let write = || {
        for _ in 0..27 {
            sleep(1_000);
            let (mut journal, ()) = locked(variant, || journal.lock().unwrap(), flush);
            journal.clear();
        }
    };
    side_by_side(|| on_threads(2, work), write);
}

/// Both the lock and the code under it are in a crate that has no pdbg.
fn in_dependency(variant: Variant) {
    #[probe]
    fn post(variant: Variant, ledger: &Ledger, record: &[u8]) {
        match variant {
            Variant::Flawed => ledger.append(record),
            Variant::Fixed => ledger.append_checksum(ledger::checksum(record)),
        }
    }

    let (ledger, record) = (Ledger::default(), vec![7; 1_000 * STEPS_PER_MICRO as usize]);
    on_threads(2, |_| {
        for _ in 0..230 {
            prepare(250);
            post(variant, &ledger, black_box(&record));
        }
    });
}

/// Each line is worked out with stdout already locked.
fn stdout_lock(variant: Variant) {
    #[probe]
    fn print_rows(variant: Variant) {
        for _ in 0..120 {
            prepare(500);
            let (mut out, row) = locked(variant, || io::stdout().lock(), || encode(2_000));
            writeln!(out, "{row:x}").unwrap();
        }
    }

    on_threads(2, |_| print_rows(variant));
}

/// The same with a channel, whose guard is never dereferenced mutably. An RwLock would be no remedy.
fn shared_receiver(variant: Variant) {
    let (sender, receiver) = mpsc::channel();
    (0..150).for_each(|_| sender.send(2_000).unwrap());
    drop(sender);
    let jobs = Mutex::named("jobs", receiver);
    on_threads(2, |_| {
        loop {
            let guard = jobs.lock().unwrap();
            let Ok(job) = guard.recv() else { break };
            let _kept = (variant == Variant::Flawed).then_some(guard);
            encode(job);
        }
    });
}

/// Nobody waits: threads spin around `try_lock`.
fn spin_try_lock(variant: Variant) {
    let total = Mutex::named("total", 0);
    let lock = || std::iter::repeat_with(|| total.try_lock()).find_map(Result::ok).unwrap();
    on_threads(2, |_| tally(variant, 200, lock));
}

/// Nor does any wrapper see the lock, which is an atomic.
fn spin_lock(variant: Variant) {
    #[probe]
    fn acquire(is_taken: &AtomicBool) {
        while is_taken.swap(true, Acquire) {
            while is_taken.load(Relaxed) {
                std::hint::spin_loop();
            }
        }
    }

    let is_taken = AtomicBool::new(false);
    on_threads(2, |_| {
        for _ in 0..1_000 {
            prepare(50);
            locked(variant, || acquire(&is_taken), || encode(170));
            is_taken.store(false, Release);
        }
    });
}
