//! Transactions abort each other, and their work is done again. The fix removes the conflict.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use pdbg::report::FindingKind;
use pdbg::{Transaction, probe};

use super::Culprit::Probe;
use super::Waits::Nobody;
use super::{Kind, Planted, Variant};
use crate::work::{compute, on_threads, side_by_side, sleep};

const KIND: Kind = Kind(FindingKind::TransactionConflict);

pub const PROGRAMS: &[Planted] = &[
    KIND.row("conflict-hot-key", hot_key, Probe("book"), Nobody),
    KIND.row("conflict-long-reader", long_reader, Probe("reprice"), Nobody),
    KIND.row("conflict-long-window", long_window, Probe("transfer"), Nobody),
];

/// The version of each key, on a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
struct Version(AtomicU64);

fn versions(keys: usize) -> Vec<Version> {
    (0..keys).map(|_| Version::default()).collect()
}

/// Reads a key, works, and writes it, until nobody else has written it meanwhile.
#[track_caller]
fn update(name: &'static str, versions: &[Version], key: u64, micros: u64) {
    let Version(version) = &versions[key as usize];
    loop {
        let mut transaction = Transaction::begin(name);
        transaction.read("rows", key);
        let before = version.load(SeqCst);
        compute(micros);
        transaction.write("rows", key);
        if version.compare_exchange(before, before + 1, SeqCst, SeqCst).is_ok() {
            return transaction.commit();
        }
    }
}

/// Every booking takes its number from one key, or once fixed, from its thread's own.
fn hot_key(variant: Variant) {
    #[probe]
    fn book(versions: &[Version], counter: u64) {
        update("book", versions, counter, 50);
    }

    let versions = versions(2);
    on_threads(2, |thread| (0..5_000).for_each(|_| book(&versions, variant.pick(0, thread))));
}

/// A long transaction keeps losing to a brief and rare one, while a third that is far more frequent
/// writes another key. Once fixed, the brief one has a key of its own too.
fn long_reader(variant: Variant) {
    #[probe]
    fn audit(versions: &[Version]) {
        update("audit", versions, 0, 1_000);
    }

    #[probe]
    fn reprice(versions: &[Version], key: u64) {
        update("reprice", versions, key, 1);
    }

    #[probe]
    fn visit(versions: &[Version]) {
        update("visit", versions, 1, 1);
    }

    let (versions, audited) = (versions(3), AtomicU64::new(0));
    let others = || {
        while audited.load(SeqCst) == 0 {
            (0..100).for_each(|_| visit(&versions));
            reprice(&versions, variant.pick(0, 2));
            sleep(2_200);
        }
    };
    let audits = || {
        (0..300).for_each(|_| audit(&versions));
        audited.store(1, SeqCst);
    };
    side_by_side(audits, others);
}

/// A key among three, for a transaction that does its slow work inside, or once fixed, before.
fn long_window(variant: Variant) {
    #[probe]
    fn transfer(versions: &[Version], account: u64, variant: Variant) {
        compute(variant.pick(0, 100));
        update("transfer", versions, account, variant.pick(100, 0));
    }

    let versions = versions(3);
    on_threads(2, |thread| {
        for number in 0..3_500_u64 {
            let random = (2 * number + thread).pow(2).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
            transfer(&versions, random % 3, variant);
        }
    });
}
