//! Every abort is counted once, and charged to the transaction that wrote its key.

use pdbg::Report;

use crate::harness::{Build, run, unchanged};

fn conflicts(report: &Report) -> Vec<(&str, &str, Option<u64>, u64)> {
    report.conflicts.iter().map(|row| (&*row.aborted, &*row.by, row.key, row.aborts)).collect()
}

fn ends(report: &Report, name: &str) -> (u64, u64) {
    let row = report.transactions.iter().find(|row| row.name == name).unwrap();
    (row.commits, row.aborts)
}

#[test]
fn the_winner_is_charged_however_many_others_overlap_and_even_if_it_is_late() {
    for mode in ["on", "passive"] {
        let run = Build::Enabled.fixture("transactions", "rounds").env("PDBG", mode).run();
        let report = run.report();
        let all = ["reader", "guilty", "innocent"].map(|name| ends(&report, name));
        assert_eq!(all, [(0, 200), (200, 0), (20_000, 0)]);
        // A late winner that loses its core for long goes unseen.
        let [("reader", "guilty", Some(7), 190..), ref rest @ ..] = conflicts(&report)[..] else {
            panic!("{:#?}", report.conflicts)
        };
        assert!(rest.iter().all(|row| row.1 == "(unexplained)"), "{rest:?}");
        let (touch, write) = (&report.conflicts[0].aborted_at, &report.conflicts[0].by_at);
        for access in [touch, write.as_ref().unwrap()] {
            assert_eq!(
                (&*access.probe, access.line.into()),
                ("transactions::rounds", run.printed("line"))
            );
        }
    }
}

#[test]
fn no_abort_is_lost_in_millions() {
    let run = run("transactions", "flood");
    let (report, aborts) = (run.report(), run.printed("aborts"));
    assert_eq!(ends(&report, "add"), (run.printed("commits"), aborts));
    assert_eq!(report.conflicts.iter().map(|row| row.aborts).sum::<u64>(), aborts);
    assert!(report.conflicts.iter().all(|row| row.resource != "own"), "{:#?}", report.conflicts);
}

#[test]
fn a_transaction_may_end_on_another_thread_and_aborts_if_dropped() {
    let report = unchanged(Build::Enabled, "transactions", "moved");
    assert_eq!(conflicts(&report), [("reader", "guilty", Some(7), 20_000)]);
}

#[test]
fn a_profile_has_only_its_own_conflicts() {
    let run = run("transactions", "profiled");
    assert_eq!(run.stdout, "guilty Some(7) 3\n");
    assert_eq!(conflicts(&run.report()), [("reader", "guilty", Some(7), 8)]);
}
