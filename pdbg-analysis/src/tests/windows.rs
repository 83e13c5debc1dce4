//! A window has what happened in it, and its part of what began before.

use pdbg_core::Nanos;
use pdbg_core::record::ObjectKind::Mutex;
use pdbg_core::record::{Event, Record, RunFacts, ThreadRecord};
use pdbg_report::Report;
use pdbg_traces::trace::{MS, Trace, causes};

use crate::Analysis;

/// The report of `trace` from `start` on. No thread may be in a wait then.
fn window_of(trace: &Trace, start: u64) -> Report {
    let (records, closing, run) = trace.records();
    let is_inside = |record: &Record| matches!(record, Record::Thread(_, at, _) if at.0 > start);
    let (inside, before): (Vec<_>, Vec<_>) = records.into_iter().partition(is_inside);
    let last_readings: Vec<_> = before
        .iter()
        .filter(|record| matches!(record, Record::Thread(_, at, ThreadRecord::Event(Event::Checkpoint { .. } | Event::RunDelay(_))) if at.0 == start))
        .cloned()
        .collect();
    let mut whole = Analysis::default();
    before.into_iter().for_each(|record| whole.feed(record));
    let mut window = whole.for_window(&last_readings, Nanos(start));
    inside.into_iter().for_each(|record| window.feed(record));
    window.finish(closing, &RunFacts { start: Nanos(start), ..run }, &|_| Vec::new())
}

#[test]
fn a_bad_stretch_is_not_hidden_by_the_health_before_it() {
    let mut trace = Trace::new(2).on_cores(2);
    let lock = trace.object(Mutex, "index");
    (0..2).for_each(|thread| {
        _ = trace.on(thread).runs("serve", 60_000 * MS).read(false, false).pass(MS, 0, 0)
    });
    for _ in 0..10 {
        let end = trace.on(0).holds(lock, |held| _ = held.runs("rebuild", 100 * MS)).now();
        trace.on(1).waits(lock, end);
    }
    assert_eq!(trace.report().findings, []);

    let window = window_of(&trace, 60_000 * MS);
    assert_eq!((window.wall_ns, window.time.running_ns()), (1_001 * MS, 1_002 * MS));
    assert_eq!(causes(&window.waits[0]), [("t::rebuild", 1_000.0)]);
    assert_eq!(window.findings[0].probe, "t::rebuild");
    assert_eq!(Vec::from_iter(window.probes.iter().map(|it| it.calls)), [10]);
}
