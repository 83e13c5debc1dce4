//! The five-way split, and the times of calls that were not traced.

use pdbg_core::Nanos;
use pdbg_core::record::Event;
use pdbg_core::record::ObjectKind::Barrier;

use pdbg_report::{Report, Time};
use pdbg_traces::trace::{MS, Trace, millis};

fn parts(time: Time) -> [f64; 4] {
    [time.running_ns(), time.sync_ns, time.blocked_ns, time.preempted_ns]
        .map(|part| millis(part.cast_signed()))
}

fn own(report: &Report, name: &str) -> [f64; 4] {
    parts(report.probes.iter().find(|probe| probe.name == name).unwrap().own)
}

#[test]
fn each_part_goes_to_the_call_that_had_it() {
    let mut trace = Trace::new(2);
    let barrier = trace.object(Barrier, "step");
    trace.on(0).within("outer", |outer| {
        outer.sleeps("read", 5 * MS).spends("crowded", 2 * MS, 0, 6 * MS).spends(
            "both",
            MS,
            3 * MS,
            2 * MS,
        );
        outer.pass(MS, 0, 0).waits(barrier, 30 * MS);
    });
    let report = trace.report();
    assert_eq!(own(&report, "t::read"), [0.0, 0.0, 5.0, 0.0]);
    assert_eq!(own(&report, "t::crowded"), [2.0, 0.0, 0.0, 6.0]);
    assert_eq!(own(&report, "t::both"), [1.0, 0.0, 3.0, 2.0]);
    assert_eq!(own(&report, "t::outer"), [1.0, 10.0, 0.0, 0.0]);
    assert_eq!(parts(report.call_tree[1].total), [4.0, 10.0, 8.0, 8.0]);
    assert_eq!(report.threads[0].time, report.call_tree[1].total);
}

#[test]
fn a_probe_inside_itself_counts_every_call_and_its_time_once() {
    let mut trace = Trace::new(1);
    trace.on(0).within("a", |a| _ = a.pass(MS, 0, 0).within("b", |b| _ = b.runs("a", 2 * MS)));
    let report = trace.report();
    let totals: Vec<_> = report
        .probes
        .iter()
        .map(|probe| (probe.name.as_str(), probe.calls, probe.total.total_ns() / MS))
        .collect();
    assert_eq!(totals, [("t::a", 2, 3), ("t::b", 1, 2)]);
}

#[test]
fn counted_calls_get_their_timings_times_their_counts_and_the_caller_the_rest() {
    let mut trace = Trace::new(1);
    trace.on(0).within("caller", |caller| {
        _ = caller.repeats("a", 1_000, 2_000).repeats("b", 3_000, 1_000).pass(MS, 0, 0)
    });
    let report = trace.report();
    assert_eq!(["t::a", "t::b", "t::caller"].map(|name| own(&report, name)[0]), [2.0, 3.0, 1.0]);
    let percentiles = report.probes[0].percentiles.unwrap();
    assert_eq!((percentiles.p50_ns, percentiles.timed, percentiles.sampled), (1_000, 1, true));
}

#[test]
fn a_rare_long_call_is_found_by_samples_and_a_rare_sleep_by_sightings() {
    let mut trace = Trace::new(1);
    trace.on(0).within("caller", |caller| {
        let hot = caller.node("hot");
        caller.repeats("hot", 1_000, 1_000);
        (0..10).for_each(|_| _ = caller.pass(4 * MS, 0, 0).sampled(hot, 0, [0; 16], false));
        caller
            .read(false, false)
            .repeats("hot", 1_000, 1_000)
            .pass(0, 20 * MS, 0)
            .seen(hot)
            .read(true, false);
    });
    let report = trace.report();
    assert_eq!(own(&report, "t::hot"), [41.0, 0.0, 20.0, 0.0]);
}

#[test]
fn samples_overrule_timings_that_are_far_too_long() {
    let mut trace = Trace::new(1);
    trace.on(0).within("caller", |caller| {
        for step in 0..1_000 {
            // Timed alone, each call takes 400 ns. In the loop they overlap, and take a quarter of that.
            let node = if step % 4 == 0 {
                caller.node("overlapping")
            } else {
                pdbg_core::record::NodeId(1)
            };
            caller
                .repeats("overlapping", 10_000, 400)
                .sampled(node, 0, [0; 16], false)
                .read(false, false);
        }
    });
    let running = own(&trace.report(), "t::overlapping")[0];
    assert!((950.0..1_200.0).contains(&running), "{running}");
}

#[test]
fn calls_whose_timings_swing_keep_the_time_that_the_samples_confirm() {
    let mut trace = Trace::new(1);
    trace.on(0).within("caller", |caller| {
        let node = caller.node("varied");
        for step in 0..1_000 {
            // The calls fill the caller's time, and their timings are by turns too long and too short.
            let took = Nanos(if step / 50 % 2 == 0 { 60_000 } else { 20_000 });
            caller.pass(4 * MS, 0, 0).event(Event::Timed { node, took, weight: 100 });
            caller.count(node, 100, 0).sampled(node, 0, [0; 16], false).read(false, false);
        }
    });
    let running = own(&trace.report(), "t::varied")[0];
    assert!((3_850.0..=4_000.0).contains(&running), "{running}");
}

/// The running time of 40,000 counted calls that fill their caller's, in milliseconds. Their
/// lengths repeat `lengths`, in microseconds, and one in seven is timed.
fn counted_time(lengths: &[u64]) -> f64 {
    let mut trace = Trace::new(1);
    trace.on(0).within("caller", |caller| {
        let (node, mut next_tick) = (caller.node("row"), 4 * MS);
        for (call, micros) in (1..=40_000).zip(lengths.iter().cycle()) {
            let took = Nanos::micros(*micros);
            caller.pass(took.0, 0, 0);
            if call % 7 == 1 {
                caller.event(Event::Timed { node, took, weight: 7 });
            }
            if caller.now() >= next_tick {
                caller.sampled(node, 0, [0; 16], false);
                next_tick += 4 * MS;
            }
            if call % 40 == 0 {
                caller.count(node, 40, 0).read(false, false);
            }
        }
    });
    own(&trace.report(), "t::row")[0]
}

#[test]
fn counted_calls_keep_their_time_whether_or_not_some_are_long() {
    let slowing = [[2; 20_000], [150; 20_000]].concat();
    for lengths in [&[20, 40, 60][..], &[60, 90, 120, 150], &[20, 20, 20, 140], &[150], &slowing] {
        let real = 40.0 * lengths.iter().sum::<u64>() as f64 / lengths.len() as f64;
        let share = counted_time(lengths) / real;
        assert!((0.95..=1.0).contains(&share), "from {} µs: {share}", lengths[0]);
    }
}

#[test]
fn very_many_threads_are_grouped_with_nothing_lost() {
    let mut trace = Trace::new(1);
    for _ in 0..2_000 {
        let child = trace.on(0).pass(MS, 0, 0).spawns();
        trace.on(child).runs("task", MS / 2).ends();
    }
    trace.on(0).pass(MS, 0, 0);
    let report = trace.report();
    assert!(report.threads.len() < 300);
    assert_eq!(report.threads.iter().map(|thread| thread.count).sum::<u64>(), 2_001);
    assert_eq!((report.threads[0].name.as_str(), report.probes[0].calls), ("T0", 2_000));
    assert_eq!(report.time.total_ns(), 3_001 * MS);
}

#[test]
fn an_estimate_that_is_too_high_takes_nothing_from_a_call_that_was_timed() {
    let mut trace = Trace::new(1);
    trace.on(0).summed("hot", 10_000, 400 * MS).summed("once", 1, 200 * MS).pass(210 * MS, 0, 0);
    let times: Vec<_> = trace.report().probes.iter().map(|probe| parts(probe.own)[0]).collect();
    assert_eq!(times, [200.0, 10.0]);
}

#[test]
fn a_hidden_wait_that_is_named_beforehand_has_one_name_however_long_it_was() {
    use pdbg_core::record::Frame;

    let (function, file) = ("t::idle".to_owned(), "src/t.rs".to_owned());
    let symbols = |_| {
        vec![Frame { function: function.clone(), file: file.clone(), line: 9, ..Frame::default() }]
    };
    let name = |wait, is_named| {
        let mut trace = Trace::new(1);
        let park = trace.hidden("std::thread::park", "t::idle");
        trace.on(0).waits(park, wait);
        let (records, closing, run) = trace.records();
        let mut analysis = crate::Analysis::default();
        records.into_iter().for_each(|record| analysis.feed(record));
        analysis.end_threads(closing, &run);
        if is_named {
            analysis.name_waits(&symbols);
        }
        analysis.finish(Vec::new(), &run, &|_| Vec::new()).objects.remove(0).name
    };
    assert_eq!([1_000, 10 * MS].map(|wait| name(wait, true)), ["park at src/t.rs:9"; 2]);
    assert_eq!(name(1_000, false), "park in t::idle");
}
