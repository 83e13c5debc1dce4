//! The timeline stays small and keeps what was longest, and a trace gets everything once.

use pdbg_core::record::ObjectKind::Barrier;

use super::trace::{MS, Trace};
use crate::{Analysis, Period};

/// In each round `T1` waits for `T0`: for a millisecond, and in the 700th for fifty.
fn rounds() -> Trace {
    let mut trace = Trace::new(2);
    let step = trace.object(Barrier, "step");
    for round in 0..1_500 {
        let until = trace.on(0).runs("slow", if round == 700 { 51 * MS } else { 2 * MS }).now();
        trace.on(0).signals(step, true);
        trace.on(1).runs("quick", MS).waits(step, until);
    }
    trace
}

#[test]
fn the_longest_are_kept_and_the_periods_hold_all_the_time() {
    let report = rounds().report();
    let timeline = &report.timeline;
    assert_eq!((timeline.calls.len(), timeline.waits.len(), timeline.tracks.len()), (512, 256, 2));
    let worst = timeline.waits.iter().max_by_key(|wait| wait.end_ns - wait.start_ns).unwrap();
    assert_eq!((worst.start_ns, worst.end_ns, &*worst.cause), (1_401 * MS, 1_451 * MS, "t::slow"));
    assert_eq!(worst.culprit.map(|by| (by.thread, by.until_ns)), Some((0, 1_451 * MS)));

    let sum = |part: fn(&Period) -> u64| timeline.periods.iter().map(part).sum::<u64>();
    assert!((64..=128).contains(&timeline.periods.len()));
    assert_eq!(
        [sum(|it| it.end_ns - it.start_ns), sum(|it| it.running_ns), sum(|it| it.sync_ns)],
        [report.wall_ns, report.time.running_ns(), report.time.sync_ns]
    );
}

#[test]
fn detail_is_handed_on_once() {
    let ((records, closing, run), mut analysis) = (rounds().records(), Analysis::default());
    analysis.keep_detail(true);
    let mut pieces = Vec::new();
    for records in records.chunks(1_000) {
        records.iter().for_each(|record| analysis.feed(record.clone()));
        pieces.push(analysis.take_detail());
    }
    analysis.end_threads(closing, &run);
    pieces.push(analysis.take_detail());
    let sizes =
        pieces.iter().map(|piece| [piece.calls.len(), piece.waits.len(), piece.tracks.len()]);
    let all = sizes.fold([0; 3], |sum, size| [0, 1, 2].map(|sort| sum[sort] + size[sort]));
    assert_eq!(all, [3_000, 1_500, 2]);
}
