//! Waits that have not ended: cycles, suspects, and those that are neither.

use pdbg_core::Nanos;
use pdbg_core::record::ObjectKind::{self, ChannelEmpty, Mutex};
use pdbg_core::record::WaitOutcome::Unfinished;
use pdbg_core::record::{PendingWait, ThreadId, ThreadRecord};
use pdbg_report::{Confidence, FindingKind, Report};
use pdbg_traces::trace::{MS, Trace, causes};

const END: u64 = 2_000 * MS;

/// A thread's last wait: the kind and the name of its object, its length, and the known holders.
type Stuck<'a> = (ObjectKind, &'a str, u64, &'a [u64]);

/// The first threads end in these waits, and `working` more compute to the end.
fn report(waits: &[Stuck<'_>], working: usize) -> Report {
    let mut trace = Trace::new(waits.len() + working);
    (0..working).for_each(|number| {
        _ = trace
            .on(waits.len() + number)
            .within("work", |it| _ = it.computes("t::work:3", 500))
            .read(false, false)
    });
    for (thread, &(kind, name, millis, holders)) in waits.iter().enumerate() {
        let (object, since) = (trace.object(kind, name), END - millis * MS);
        let mut actor = trace.on(thread);
        let wait = PendingWait {
            node: actor.runs("work", since).use_of(object),
            since: Nanos(since),
            address: 64 * name.bytes().map(u64::from).sum::<u64>(),
            is_untimed: true,
            holders: holders.iter().map(|&holder| ThreadId(holder)).collect(),
            line: Some(("src/t.rs", 10 + thread as u32)),
            sampled: None,
        };
        actor.fact(ThreadRecord::Pending(Box::new(wait))).waits_with(object, END, Unfinished);
    }
    trace.report()
}

fn deadlocks(report: &Report) -> Vec<(Confidence, &str)> {
    let found = report.findings.iter().filter(|finding| finding.kind == FindingKind::Deadlock);
    found.map(|finding| (finding.confidence, &*finding.message)).collect()
}

#[test]
fn a_cycle_comes_first_and_leaves_out_those_who_wait_behind_it() {
    let waits: [Stuck<'_>; 4] = [
        (Mutex, "a", 1_900, &[1]),
        (Mutex, "b", 900, &[2]),
        (Mutex, "c", 800, &[3]),
        (Mutex, "a", 700, &[1]),
    ];
    let report = report(&waits, 1);
    let message = "Each of these threads waits for the next, and the last for the first: \
        T1, for 900 ms at b (src/t.rs:11), held by T2; T2, for 800 ms at c (src/t.rs:12), held by T3; \
        T3, for 700 ms at a (src/t.rs:13), held by T1.";
    assert_eq!(deadlocks(&report), [(Confidence::Measured, message)]);
    let first = &report.findings[0];
    assert_eq!((first.kind, first.line, first.speedup), (FindingKind::Deadlock, 11, None));
    assert_eq!(report.waiting.iter().map(|row| row.count).sum::<u64>(), 4);
}

#[test]
fn a_wait_that_goes_on_is_charged_to_its_holders_work() {
    let mut trace = Trace::new(2);
    let lock = trace.object(Mutex, "index").instance(8);
    trace.on(0).holds(lock, |held| _ = held.runs("update", 300 * MS));
    trace.on(0).runs("rebuild", 700 * MS).read(false, false);
    let mut waiter = trace.on(1);
    let wait = PendingWait {
        node: waiter.use_of(lock),
        since: Nanos::ZERO,
        address: 64,
        is_untimed: true,
        holders: vec![ThreadId(0)],
        line: None,
        sampled: None,
    };
    waiter.fact(ThreadRecord::Pending(Box::new(wait)));
    waiter.waits_with(lock.instance(0), 1_000 * MS, Unfinished);
    assert_eq!(causes(&trace.report().waits[0]), [("t::rebuild", 700.0), ("t::update", 300.0)]);
}

#[test]
fn a_cycle_of_a_thousand_threads_is_one_finding() {
    let holders = Vec::from_iter((0..1_000).map(|thread| [(thread + 1) % 1_000]));
    let waits = Vec::from_iter(holders.iter().map(|holder| (Mutex, "fork", 900, &holder[..])));
    assert!(matches!(deadlocks(&report(&waits, 0))[..], [(_, text)] if text.ends_with(" more.")));
}

#[test]
fn without_holders_it_is_suspected_once_nobody_works() {
    let waits: [Stuck<'_>; 2] = [(Mutex, "a", 900, &[]), (Mutex, "b", 600, &[])];
    assert!(matches!(deadlocks(&report(&waits, 0))[..], [(Confidence::Suspected, _)]));
    assert_eq!(deadlocks(&report(&waits, 1)), []);
}

#[test]
fn brief_waits_chains_and_idle_threads_are_none() {
    let cases: [(&[Stuck<'_>], usize); 3] = [
        (&[(Mutex, "a", 900, &[1]), (Mutex, "b", 100, &[0])], 0),
        (&[(Mutex, "a", 900, &[1]), (Mutex, "b", 900, &[2])], 1),
        (&[(ChannelEmpty, "a", 900, &[]), (ChannelEmpty, "b", 900, &[])], 0),
    ];
    for (waits, working) in cases {
        let report = report(waits, working);
        assert_eq!((deadlocks(&report), report.waiting.len()), (vec![], 2), "{waits:?}");
    }
}
