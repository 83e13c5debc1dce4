//! What holds of any run, tried on random ones.

use pdbg_core::record::ObjectKind::{Barrier, ChannelEmpty, Mutex};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::Analysis;
use pdbg_traces::trace::Trace;

const THREADS: usize = 4;
const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];

#[derive(Clone, Debug)]
enum Step {
    Call { thread: usize, name: usize, parts: [u64; 3] },
    Repeat { thread: usize, name: usize, calls: u64 },
    Send { from: usize, to: usize, latency: u64 },
    Contend { holder: usize, waiter: usize, hold: u64, latency: u64 },
    Brief { thread: usize, time: u64 },
    Meet { latency: u64 },
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let (thread, name, time, latency) =
        (|| 0..THREADS, || 0..NAMES.len(), || 20_000..5_000_000_u64, || 1..100_000_u64);
    let sometimes = || prop_oneof![3 => Just(0), 1 => time()];
    let step = prop_oneof![
        6 => (thread(), name(), time(), sometimes(), sometimes()).prop_map(|(thread, name, a, b, c)| Step::Call { thread, name, parts: [a, b, c] }),
        2 => (thread(), name(), 1..2_000_u64).prop_map(|(thread, name, calls)| Step::Repeat { thread, name, calls }),
        3 => (thread(), thread(), latency()).prop_map(|(from, to, latency)| Step::Send { from, to, latency }),
        3 => (thread(), thread(), time(), latency()).prop_map(|(holder, waiter, hold, latency)| Step::Contend { holder, waiter, hold, latency }),
        1 => (thread(), time()).prop_map(|(thread, time)| Step::Brief { thread, time }),
        1 => latency().prop_map(|latency| Step::Meet { latency }),
    ];
    prop::collection::vec(step, 1..150)
}

fn play(steps: &[Step]) -> Trace {
    let mut trace = Trace::new(THREADS);
    let barrier = trace.object(Barrier, "barrier");
    // More objects than there are remedies in a replay.
    let objects = |trace: &mut Trace, kind, name| {
        (0..6).map(|n| trace.object(kind, &format!("{name} {n}"))).collect::<Vec<_>>()
    };
    let (channels, locks) =
        (objects(&mut trace, ChannelEmpty, "channel"), objects(&mut trace, Mutex, "lock"));
    for (number, step) in steps.iter().enumerate() {
        match *step {
            Step::Call { thread, name, parts: [a, b, c] } => {
                _ = trace.on(thread).spends(NAMES[name], a, b, c)
            }
            Step::Repeat { thread, name, calls } => {
                _ = trace.on(thread).repeats(NAMES[name], calls, 700).read(false, false)
            }
            Step::Brief { thread, time } => {
                _ = trace.on(thread).waits_untraced(locks[number % 6], time)
            }
            Step::Send { from, to, latency } if trace.on(to).now() < trace.on(from).now() => {
                let sent = trace.on(from).signals(channels[to], false).now();
                trace.on(to).waits(channels[to], sent + latency);
            }
            Step::Contend { holder, waiter, hold, latency } if holder != waiter => {
                let lock = locks[number % 6];
                let released =
                    trace.on(holder).holds(lock, |held| _ = held.runs("held", hold)).now();
                if trace.on(waiter).now() < released {
                    trace.on(waiter).waits(lock, released + latency);
                }
            }
            Step::Send { .. } | Step::Contend { .. } => {}
            Step::Meet { latency } => {
                let last = (0..THREADS).max_by_key(|&thread| trace.on(thread).now()).unwrap();
                let at = trace.on(last).pass(1, 0, 0).signals(barrier, true).now();
                (0..THREADS)
                    .filter(|&thread| thread != last)
                    .for_each(|thread| _ = trace.on(thread).waits(barrier, at + latency));
            }
        }
    }
    trace
}

proptest! {
    #![proptest_config(Config { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn everything_adds_up(steps in steps()) {
        let mut trace = play(&steps);
        let report = trace.report();
        for (number, thread) in report.threads.iter().enumerate() {
            prop_assert!(thread.time.total_ns().abs_diff(trace.on(number).now()) <= 16);
        }
        for class in &report.waits {
            prop_assert!(class.causes.iter().all(|cause| cause.ns > 0));
            prop_assert_eq!(class.causes.iter().map(|cause| cause.ns).sum::<u64>(), class.wait_ns);
            prop_assert!(class.explanation.iter().map(|term| term.ns).sum::<i64>().abs_diff(class.wait_ns.cast_signed()) <= 200);
        }
        let waited: u64 = report.waits.iter().map(|class| class.wait_ns).sum();
        prop_assert_eq!(report.objects.iter().map(|object| object.wait_ns).sum::<u64>(), waited);
        prop_assert!(report.time.sync_ns.abs_diff(waited) <= 4);
        prop_assert_eq!(report.critical_path.iter().map(|term| term.ns).sum::<i64>(), report.wall_ns.cast_signed());
        let capacity: u64 = report.capacity.iter().map(|row| row.ns).sum();
        prop_assert!(capacity.abs_diff(report.wall_ns * u64::from(report.cores)) <= 1_000);
        for row in &report.capacity {
            prop_assert_eq!(row.causes.iter().map(|cause| cause.ns).sum::<u64>(), row.ns);
            prop_assert_eq!(row.periods.iter().sum::<u64>(), row.ns);
            prop_assert!(row.lost_ns <= row.ns);
        }
        for finding in &report.findings {
            prop_assert!(finding.lost_ns <= report.wall_ns);
            prop_assert_eq!(finding.speedup.is_some(), finding.speedup_range.is_some());
            if let Some((speedup, [low, high])) = finding.speedup.zip(finding.speedup_range) {
                prop_assert!(1.0 <= low && low <= speedup && speedup <= high && high <= 3.0 * low);
            }
        }
        let least = report.time.running_ns() / u64::from(report.cores);
        prop_assert!(report.findings.iter().all(|finding| report.wall_ns - finding.lost_ns + 1 >= least));
    }

    #[test]
    fn the_path_is_as_long_as_the_run_and_an_unchanged_replay_reproduces_it(steps in steps()) {
        let (records, closing, run) = play(&steps).records();
        let mut fold = crate::fold::Fold::default();
        records.into_iter().chain(closing).for_each(|record| fold.feed(record));
        let path = fold.critical.as_ref().unwrap().1.terms();
        prop_assert!((path.sum().total() - run.end.as_f64()).abs() < 200.0);
        prop_assert!(fold.actors.phases.alone.sum().total() <= run.end.as_f64() + 200.0);
        prop_assert!(fold.waits.replay.lead().unchanged().abs() < 1.0);
    }

    #[test]
    fn a_report_between_any_two_batches_changes_nothing(steps in steps(), batch in 1..400_usize) {
        let trace = play(&steps);
        let (records, closing, run) = trace.records();
        let mut analysis = Analysis::default();
        for batch in records.chunks(batch.max(records.len() / 12)) {
            batch.iter().for_each(|record| analysis.feed(record.clone()));
            let so_far = analysis.clone().finish(closing.clone(), &run, &|_| Vec::new());
            prop_assert!(so_far.threads.len() <= THREADS);
        }
        prop_assert_eq!(analysis.finish(closing, &run, &|_| Vec::new()), trace.report());
    }
}
