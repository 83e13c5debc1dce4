//! Functions, stacks and the code that findings name, on traces with invented stacks.

use pdbg_core::record::KernelWork::{PageFault, SystemCall};
use pdbg_core::record::ObjectKind::Barrier;
use pdbg_report::FindingKind::{LoadImbalance, LockContention, SerialSection};
use pdbg_report::{FindingKind, Report, Time};
use pdbg_traces::scenes::meet;
use pdbg_traces::trace::{Actor, MS, Trace};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const LOCK: &str = "std::sys::sync::mutex::futex::Mutex::lock_contended";

/// A function's total and self time, in milliseconds.
fn times(report: &Report, name: &str) -> (u64, u64) {
    let row = report.functions.iter().find(|row| row.name == name).unwrap();
    let millis = |time: Time| (time.total_ns() + MS / 2) / MS;
    (millis(row.total), millis(row.own))
}

/// Each stack that has time, with that in milliseconds.
fn folded(report: &Report) -> Vec<String> {
    let (mut path, mut lines) = (Vec::new(), Vec::new());
    for node in &report.stacks.nodes {
        path.truncate(node.depth as usize);
        path.push(report.stacks.frames[node.frame as usize].name.as_str());
        lines.extend(node.own.map(|own| format!("{} {}", path.join(" "), own.total_ns() / MS)));
    }
    lines
}

/// The first finding's kind, function, line and the names on its stack.
fn headline(trace: &Trace) -> (FindingKind, String, u32, String) {
    let found = trace.report().findings.remove(0);
    let names: Vec<_> = found.stack.iter().map(|frame| frame.name.as_str()).collect();
    (found.kind, found.function.unwrap_or_default(), found.line, names.join(" "))
}

/// Two threads take turns at a hidden lock. Each does `outside`, and then `under` it.
fn taking_turns(outside: impl Fn(&mut Actor<'_>), under: impl Fn(&mut Actor<'_>)) -> Trace {
    let mut trace = Trace::new(2);
    let (lock, waker) =
        (trace.hidden(LOCK, "t::post"), trace.hooked("t::main:1 t::post:9 std::wake:0"));
    for round in 0..20 {
        let mut holder = trace.on(round % 2);
        outside(&mut holder);
        under(&mut holder);
        let released = holder.wakes_from(waker).signals(lock, false).now();
        outside(&mut trace.on(1 - round % 2));
        trace.on(1 - round % 2).waits(lock, released);
    }
    trace
}

#[test]
fn one_callee_is_split_between_its_callers_and_recursion_counts_once() {
    let mut trace = Trace::new(1);
    trace
        .on(0)
        .computes("t::main:1 t::a:10 t::leaf:30", 30)
        .computes("t::main:2 t::b:20 t::b:21 t::leaf:30", 10);
    let report = trace.report();
    let all = ["t::main", "t::a", "t::b", "t::leaf"].map(|name| times(&report, name));
    assert_eq!(all, [(160, 0), (120, 0), (40, 0), (160, 160)]);
    assert_eq!(folded(&report), ["t::main t::a t::leaf 120", "t::main t::b t::b t::leaf 40"]);
    assert_eq!((report.stacks.samples, report.stacks.complete), (40, 40));
}

#[test]
fn inlined_functions_have_rows_of_their_own() {
    let mut trace = Trace::new(1);
    trace.on(0).computes("t::main:1+hot:7+core::add:0", 10).computes("t::main:2 t::hot:8", 5);
    let report = trace.report();
    assert_eq!([times(&report, "t::hot"), times(&report, "core::add")], [(60, 20), (40, 40)]);
    assert_eq!(report.functions.iter().find(|row| row.name == "t::hot").unwrap().line, 7);
}

#[test]
fn time_in_the_kernel_is_told_by_call_and_by_state() {
    let mut trace = Trace::new(1);
    let read = SystemCall(Some("read"));
    trace.on(0).computes("t::load:1", 5).in_kernel("t::load:2", read, 10).in_kernel(
        "t::load:3",
        PageFault,
        5,
    );
    trace.on(0).blocks("t::load:2", "read", 100);
    let report = trace.report();
    let kernel =
        report.kernel.iter().map(|row| (&*row.name, row.running_ns / MS, row.blocked_ns / MS));
    assert_eq!(kernel.collect::<Vec<_>>(), [("read", 40, 100), ("page faults", 20, 0)]);
    let load = &report.functions[0];
    assert_eq!(
        [load.kernel_ns, load.own.blocked_ns, load.own.total_ns()],
        [60, 100, 180].map(|it| it * MS)
    );
}

#[test]
fn stacks_keep_the_period_that_they_ran_in() {
    let mut trace = Trace::new(1);
    trace.on(0).computes("t::early:1", 500).computes("t::late:2", 500);
    let stacks = trace.report().stacks;
    assert_eq!(stacks.period_ns, 64 * MS);
    let spans = stacks
        .nodes
        .iter()
        .map(|node| (node.periods[0].period, node.periods.last().unwrap().period));
    assert_eq!(spans.collect::<Vec<_>>(), [(0, 31), (31, 62)]);
    assert_eq!(stacks.nodes[0].periods[1].running_ns, 64 * MS);
}

#[test]
fn time_that_samples_missed_is_not_put_on_the_few_that_there_are() {
    let mut trace = Trace::new(1);
    trace.on(0).blocks("t::nap:1", "nanosleep", 10).pass(0, 990 * MS, 0).read(true, false);
    assert_eq!(folded(&trace.report()), ["[not sampled] 960", "t::nap [nanosleep] 40"]);
}

#[test]
fn probes_take_their_places_among_the_frames() {
    let mut trace = Trace::new(1);
    let mut main = trace.on(0);
    main.within("f", |f| {
        let (rows, since) =
            (f.statement("rows", pdbg_core::record::ExecutionMode::PLAIN, None), f.now());
        f.enters(rows).computes("t::main:1 t::f:5 t::row:9", 10).leaves(since);
    });
    let report = trace.report();
    assert_eq!(folded(&report), ["t::main t::f t::f/rows t::row 40"]);
    let probes = report.stacks.frames.iter().map(|frame| frame.probe.as_deref());
    assert_eq!(probes.collect::<Vec<_>>(), [None, Some("t::f"), Some("t::f/rows"), None]);
}

#[test]
fn a_hidden_lock_is_put_down_to_the_users_line_that_ran_or_slept_under_it() {
    let outside = |it: &mut Actor<'_>| _ = it.computes("t::main:1 t::parse:3", 2);
    let ran = taking_turns(outside, |it| {
        _ = it.computes("t::main:1 t::post:8 t::encode:21 dep::zip:0", 8)
    });
    assert_eq!(
        headline(&ran),
        (LockContention, "t::encode".into(), 21, "t::encode dep::zip".into())
    );
    let slept = taking_turns(outside, |it| {
        _ = it.blocks("t::main:1 t::post:8 t::flush:31 std::sync_all:0", "fsync", 30)
    });
    assert_eq!(
        headline(&slept),
        (LockContention, "t::flush".into(), 31, "t::flush std::sync_all [fsync]".into())
    );
}

#[test]
fn holds_without_samples_are_put_down_to_the_code_that_released_the_lock() {
    let trace = taking_turns(|it| _ = it.pass(MS, 0, 0), |it| _ = it.pass(3 * MS, 0, 0));
    assert_eq!(headline(&trace), (LockContention, "t::post".into(), 9, "t::post std::wake".into()));
    assert_eq!(trace.report().waits[0].waker[0].name, "t::post");
}

#[test]
fn a_helper_that_also_runs_outside_the_loss_gives_way_to_the_caller_that_tells_them_apart() {
    let trace = taking_turns(
        |it| _ = it.computes("t::main:1 t::parse:3 t::burn:40 t::step:50", 2),
        |it| _ = it.computes("t::main:1 t::post:8 t::encode:21 t::burn:40 t::step:50", 8),
    );
    assert_eq!(
        headline(&trace),
        (LockContention, "t::encode".into(), 21, "t::encode t::burn t::step".into())
    );
}

#[test]
fn a_closure_is_not_said_to_run_wherever_the_function_around_it_does() {
    let trace = taking_turns(
        |it| _ = it.computes("t::main:1 t::parse:3", 2),
        |it| _ = it.computes("t::each:2 t::main::{closure#0}:7", 8),
    );
    assert_eq!(
        headline(&trace),
        (LockContention, "t::main".into(), 7, "t::main::{closure#0}".into())
    );
}

#[test]
fn work_that_both_threads_did_cancels_whoever_called_it() {
    let mut trace = Trace::new(2);
    let barrier = trace.object(Barrier, "step");
    for _ in 0..10 {
        trace
            .on(0)
            .computes("t::left:1 t::common:5 t::burn:40", 10)
            .computes("t::left:2 t::extra:7 t::burn:40", 5);
        trace.on(1).computes("t::right:3 t::common:5 t::burn:40", 10);
        meet(&mut trace, barrier, 2);
    }
    assert_eq!(headline(&trace), (LoadImbalance, "t::extra".into(), 7, "t::extra t::burn".into()));
}

#[test]
fn a_phase_that_is_spread_over_several_callees_is_named_by_their_caller() {
    let mut trace = Trace::new(1);
    for (callee, ticks) in [("12 t::read:20", 30), ("13 t::parse:30", 40), ("14 t::sort:40", 30)] {
        trace.on(0).computes(&format!("t::main:1 t::load:{callee}"), ticks);
    }
    let worker = trace.on(0).spawns();
    [0, worker].into_iter().for_each(|thread| _ = trace.on(thread).computes("t::work:50", 100));
    let trace = trace.on_cores(2);
    assert_eq!(headline(&trace), (SerialSection, "t::load".into(), 13, "t::load t::parse".into()));
}

#[test]
fn a_cause_with_very_many_stacks_is_not_lost_to_one_with_few() {
    let mut trace = Trace::new(1);
    for line in 1..=3_000 {
        trace.on(0).computes(&format!("t::main:1 t::spread:{line}"), 1);
        trace.on(0).computes("t::main:2 t::narrow:1", u64::from(line % 3 == 0));
    }
    let worker = trace.on(0).spawns();
    [0, worker].into_iter().for_each(|thread| _ = trace.on(thread).computes("t::work:50", 3_000));
    assert_eq!(headline(&trace.on_cores(2)).1, "t::spread");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
    #[test]
    fn the_stacks_add_up_to_the_threads_time(steps in prop::collection::vec((0..5, 0..4, 1..6_u64), 1..30)) {
        let mut trace = Trace::new(1);
        let park = trace.hidden("std::thread::park", "t::idle");
        let mut thread = trace.on(0);
        thread.computes("t::main:1", 1);
        for (kind, callee, length) in steps {
            let (stack, until) = (format!("t::main:1 t::f{callee}:2"), thread.now() + length * MS);
            match kind {
                0 => thread.computes(&stack, length),
                1 => thread.blocks(&stack, "read", 10 * length),
                2 => thread.within("f1", |call| _ = call.computes(&stack, length)),
                3 => thread.spends("f2", length * MS, MS, MS),
                _ => thread.waits(park, until),
            };
        }
        let report = trace.report();
        let own: Time = report.stacks.nodes.iter().filter_map(|node| node.own).sum();
        let parts = |it: Time| [it.running_ns(), it.sync_ns, it.blocked_ns, it.preempted_ns];
        for (sum, all) in parts(own).into_iter().zip(parts(report.time)) {
            prop_assert!(sum.abs_diff(all) < 100, "{own:?} against {:?}", report.time);
        }
    }
}

#[test]
fn serial_code_inside_a_rayon_pool_is_told_whichever_of_its_sleeps_was_seen_first() {
    let mut callers =
        ["rayon_core::registry::ThreadBuilder::run", "rayon_core::join::join_context"];
    for _ in 0..2 {
        callers.reverse();
        let mut trace = Trace::new(2);
        let beds = callers.map(|caller| {
            let (sleep, cold) = ("rayon_core::sleep::Sleep::sleep", "rayon_core::wait_until_cold");
            (caller, trace.stack(&["std::sync::Condvar::wait", sleep, cold, caller]))
        });
        let idle = beds.iter().find(|bed| bed.0.ends_with("run")).unwrap().1;
        for _ in 0..20 {
            for worker in 0..2 {
                trace.on(worker).computes("t::main:1 dep::bridge_producer:0 t::map:5", 10);
            }
            let now = trace.on(0).computes("t::main:1 t::reduce:9", 20).signals(idle, false).now();
            trace.on(1).waits(idle, now);
        }
        assert_eq!(headline(&trace), (SerialSection, "t::reduce".into(), 9, "t::reduce".into()));
    }
}
