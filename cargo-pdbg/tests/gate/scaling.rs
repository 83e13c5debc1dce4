//! Where the speed-up went, in programs whose scaling is known.

use cargo_pdbg::gate::{TimedRun, scale};
use pdbg_core::record::ObjectKind::Barrier;
use pdbg_report::text::{self, Detail};
use pdbg_report::{Confidence, Finding, FindingKind, Report};
use pdbg_traces::scenes::{fork_and_join, meet};
use pdbg_traces::trace::{Actor, MS, Trace};

/// A run in which each of `threads` does `work`, given its number, and then all meet.
fn run(threads: u32, work: impl Fn(&mut Actor<'_>, u64)) -> TimedRun {
    let mut trace = Trace::new(threads as usize);
    let end = trace.object(Barrier, "end");
    (0..threads).for_each(|number| work(&mut trace.on(number as usize), number.into()));
    meet(&mut trace, end, threads as usize);
    let report = trace.report();
    TimedRun { wall_ns: report.wall_ns, report: Some(report) }
}

/// `work` is given the thread's number, and how many there are.
fn study(work: impl Fn(&mut Actor<'_>, u64, u64)) -> Report {
    let runs = |threads| vec![run(threads, |thread, number| work(thread, number, threads.into()))];
    scale([1, 2, 4].map(|threads| (threads, runs(threads))).into(), 4)
}

/// The last step's five losses, in milliseconds.
fn losses(report: &Report) -> [i64; 5] {
    let step = report.scaling.last().unwrap();
    let losses =
        [step.extra_work_ns, step.waiting_ns, step.blocked_ns, step.preempted_ns, step.unused_ns];
    losses.map(|loss| (loss as f64 / MS as f64).round() as i64)
}

fn extra_work(report: &Report) -> Vec<&Finding> {
    report.findings.iter().filter(|finding| finding.kind == FindingKind::ExtraWork).collect()
}

#[test]
fn work_that_is_shared_out_loses_nothing() {
    let report = study(|thread, _, threads| _ = thread.runs("solve", 400 * MS / threads));
    assert_eq!((losses(&report), report.findings.len()), ([0; 5], 0));
}

#[test]
fn a_join_is_no_waiting() {
    let timed = |extra| {
        let report = fork_and_join(80, extra).report();
        vec![TimedRun { wall_ns: report.wall_ns, report: Some(report) }]
    };
    assert_eq!(losses(&scale([(1, timed(60)), (2, timed(0))].into(), 4))[1], 0);
}

#[test]
fn work_that_every_thread_repeats_is_extra() {
    let report = study(|thread, _, threads| {
        _ = thread.runs("index", 100 * MS).runs("solve", 400 * MS / threads)
    });
    assert_eq!(losses(&report), [75, 0, 0, 0, 0]);
    let [found] = extra_work(&report)[..] else { panic!("{:?}", report.findings) };
    assert_eq!((&*found.probe, found.confidence), ("t::index", Confidence::Measured));
    assert!((found.speedup.unwrap() - 200.0 / 125.0).abs() < 1e-3);
    assert!(
        report
            .check_budget("run.deny = 'extra-work'")
            .unwrap_err()
            .to_string()
            .contains("t::index")
    );

    let mut out = Vec::new();
    text::write(&report, Detail::Summary, false, &mut out).unwrap();
    insta::assert_snapshot!(
        "scaling",
        String::from_utf8(out).unwrap().split("\npdbg  ").next().unwrap()
    );
}

#[test]
fn each_other_loss_goes_to_its_own_part() {
    let shared = |thread: &mut Actor<'_>, threads| _ = thread.runs("solve", 400 * MS / threads);
    let serial = study(|thread, number, threads| {
        shared(thread.runs("load", if number == 0 { 100 * MS } else { 0 }), threads)
    });
    assert_eq!((losses(&serial), extra_work(&serial).len()), ([0, 75, 0, 0, 0], 0));
    assert_eq!(serial.scaling[2].objects[0].object, "end");
    let sleepy = study(|thread, _, threads| shared(thread.sleeps("read", 100 * MS), threads));
    assert_eq!((losses(&sleepy), extra_work(&sleepy).len()), ([0, 0, 75, 0, 0], 0));
}

#[test]
fn work_that_only_moves_to_another_probe_is_not_extra() {
    let report = study(|thread, _, threads| {
        _ = thread.runs(if threads == 1 { "serial" } else { "parallel" }, 400 * MS / threads)
    });
    assert_eq!(extra_work(&report).len(), 0);
}

#[test]
fn a_slow_down_that_shared_hardware_could_explain_is_only_suspected() {
    let slowed = |percent: u64| {
        study(move |thread, _, threads| {
            let each = if threads == 1 { 100 } else { percent } * MS;
            (0..4 / threads).for_each(|_| _ = thread.runs("solve", each));
        })
    };
    let confidence = |percent| extra_work(&slowed(percent)).first().map(|found| found.confidence);
    assert_eq!(
        [120, 160, 300].map(confidence),
        [None, Some(Confidence::Suspected), Some(Confidence::Measured)]
    );
}

#[test]
fn growth_must_show_in_every_run() {
    let runs = |threads, lengths: [u64; 3]| {
        (
            threads,
            lengths
                .map(|each| run(threads, |thread, _| _ = thread.runs("solve", each * MS)))
                .into(),
        )
    };
    assert_eq!(
        extra_work(&scale([runs(1, [100, 100, 100]), runs(2, [45, 90, 90])].into(), 4)).len(),
        0
    );
    assert_eq!(
        extra_work(&scale([runs(1, [100, 100, 100]), runs(2, [80, 90, 90])].into(), 4)).len(),
        1
    );
}

#[test]
fn a_program_that_ignores_the_count_is_pointed_out() {
    let runs = |threads| {
        let mut trace = Trace::new(1).on_cores(2);
        trace.on(0).runs("solve", 100 * MS);
        (threads, vec![TimedRun { wall_ns: 100 * MS, report: Some(trace.report()) }])
    };
    let report = scale([runs(1), runs(2)].into(), 4);
    assert_eq!(losses(&report), [0, 0, 0, 0, 50]);
    assert!(report.notes.iter().any(|note| note.message.contains("{threads}")));
}

#[test]
fn the_ideal_is_what_the_cores_allow_unless_the_threads_sleep() {
    let on_two_cores = |is_busy: bool| {
        let runs = |threads: u64| {
            let mut trace = Trace::new(threads as usize).on_cores(2);
            let (share, behind) = (400 * MS / threads, 400 * MS / threads.min(2));
            for thread in 0..threads as usize {
                match is_busy {
                    true => _ = trace.on(thread).spends("solve", share, 0, behind - share),
                    false => _ = trace.on(thread).sleeps("fetch", share),
                }
            }
            let report = trace.report();
            (threads as u32, vec![TimedRun { wall_ns: report.wall_ns, report: Some(report) }])
        };
        let report = scale([1, 4].map(runs).into(), 2);
        (report.scaling[1].ideal_ns / MS, losses(&report))
    };
    assert_eq!([true, false].map(on_two_cores), [(200, [0; 5]), (100, [0; 5])]);
}
