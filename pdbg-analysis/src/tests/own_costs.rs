//! What recording cost, and what becomes of the waits that it leaves out.

use pdbg_core::Nanos;
use pdbg_core::governor::Governor;
use pdbg_core::record::{ObjectKind, Record, RecordingCosts, RunFacts};
use pdbg_report::{CoreUse, Report};
use pdbg_traces::trace::{MS, Trace};

use crate::Analysis;

fn report(trace: &Trace, first: Option<Record>, costs: RecordingCosts) -> Report {
    let ((records, closing, run), mut analysis) = (trace.records(), Analysis::default());
    first.into_iter().chain(records).for_each(|record| analysis.feed(record));
    analysis.finish(closing, &RunFacts { costs, ..run }, &|_| Vec::new())
}

#[test]
fn the_collector_costs_nothing_while_a_core_is_free() {
    let costs = RecordingCosts {
        counts: 1_000_000,
        per_count: 2.0,
        system_calls: Nanos(MS),
        collector: Nanos(10 * MS),
        ..RecordingCosts::default()
    };
    for (threads, estimate) in [(1, 3 * MS), (2, 13 * MS)] {
        let mut trace = Trace::new(threads).on_cores(2);
        (0..threads).for_each(|thread| _ = trace.on(thread).runs("solve", 500 * MS));
        assert_eq!(report(&trace, None, costs).overhead.estimated_ns, estimate);
    }
}

#[test]
fn only_a_probe_on_a_tiny_function_that_costs_much_is_named() {
    let mut trace = Trace::new(1);
    trace.on(0).repeats("step", 10_000_000, 20).repeats("rare", 1_000, 20);
    trace.on(0).repeats("long", 10_000_000, 300);
    let notes = report(&trace, None, RecordingCosts { per_count: 5.0, ..Default::default() }).notes;
    let mut named = notes.iter().filter(|note| note.message.starts_with("The probe on"));
    let message = &named.next().unwrap().message;
    assert!(message.contains("t::step") && message.contains("50.0 ms"), "{message}");
    assert!(named.next().is_none());
}

#[test]
fn thinned_waits_are_idle_if_the_traced_ones_are() {
    let governor = Governor::new();
    governor.spend(Nanos::millis(1_000), Nanos::ZERO);
    let mut trace = Trace::new(2);
    let jobs = trace.object(ObjectKind::ChannelEmpty, "jobs");
    for round in 0..100 {
        let sent = trace.on(0).sleeps("listen", 5 * MS).now();
        if round < 5 {
            trace.on(0).signals(jobs, false);
            trace.on(1).waits(jobs, sent);
        } else {
            trace.on(1).waits_untraced(jobs, 5 * MS);
        }
    }
    let report = report(&trace, Some(Record::Thinning(governor.thinning())), Default::default());
    assert_eq!((report.idle_ns, report.findings.len()), (500 * MS, 0));
    assert!(report.capacity.iter().all(|row| row.usage != CoreUse::Waiting || row.ns == 0));
}
