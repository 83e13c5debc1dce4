//! The causes of waits.

use pdbg_core::Nanos;
use pdbg_core::record::{Event, NodeTotals, ObjectKind::*, WaitOutcome};

use pdbg_report::{Report, Term, WaitClass};
use pdbg_traces::trace::{MS, Trace, causes, millis};

fn class<'a>(report: &'a Report, object: &str) -> &'a WaitClass {
    report.waits.iter().find(|class| class.object == object).unwrap()
}

fn terms(terms: &[Term]) -> Vec<(&str, f64)> {
    terms.iter().map(|term| (term.probe.as_str(), millis(term.ns))).collect()
}

#[test]
fn three_threads_that_signal_each_other_in_a_ring() {
    let mut trace = Trace::new(3);
    let [to_0, to_1, to_2] = ["to 0", "to 1", "to 2"].map(|name| trace.object(Condvar, name));
    trace.on(0).runs("a1", 6 * MS).signals(to_1, false).runs("a2", 2 * MS).waits(to_0, 14 * MS);
    trace
        .on(1)
        .runs("b1", 2 * MS)
        .waits(to_1, 6 * MS)
        .runs("b3", 3 * MS)
        .signals(to_2, false)
        .ends();
    trace
        .on(2)
        .runs("c1", 4 * MS)
        .waits(to_2, 9 * MS)
        .runs("c3", 5 * MS)
        .signals(to_0, false)
        .ends();
    let report = trace.report();

    assert_eq!(terms(&class(&report, "to 1").explanation), [("t::a1", 6.0), ("t::b1", -2.0)]);
    assert_eq!(
        terms(&class(&report, "to 2").explanation),
        [("t::a1", 6.0), ("t::b3", 3.0), ("t::c1", -4.0)]
    );
    assert_eq!(
        terms(&class(&report, "to 0").explanation),
        [("t::c3", 5.0), ("t::b3", 3.0), ("t::a2", -2.0)]
    );
    let all = || report.waits.iter().flat_map(|class| &class.causes);
    let charged = |probe| {
        millis(all().filter(|cause| cause.probe == probe).map(|cause| cause.ns.cast_signed()).sum())
    };
    assert_eq!(["t::a1", "t::b3", "t::c3"].map(charged), [7.333, 3.917, 3.75]);
    assert_eq!(terms(&report.critical_path), [("t::a1", 6.0), ("t::c3", 5.0), ("t::b3", 3.0)]);
    let efficiency = report.efficiency.unwrap();
    let figures = [efficiency.load_balance, efficiency.serialisation, efficiency.parallel];
    assert_eq!(figures.map(|figure| (figure * 1e3).round() / 1e3), [0.815, 0.643, 0.524]);
}

#[test]
fn work_that_both_did_cancels_whoever_comes_last() {
    let mut trace = Trace::new(2);
    let barrier = trace.object(Barrier, "step");
    for round in 0..2_000 {
        let (last, first) = (round % 2, 1 - round % 2);
        let signalled =
            trace.on(last).runs("short", MS).runs("long", 9 * MS).signals(barrier, true).now();
        trace.on(first).runs("long", 9 * MS).waits(barrier, signalled);
    }
    assert_eq!(
        trace.report().waits.iter().map(causes).collect::<Vec<_>>(),
        [[("t::short", 2_000.0)]]
    );
}

#[test]
fn calls_that_were_only_counted_are_blamed_by_their_counts() {
    let mut trace = Trace::new(2);
    let barrier = trace.object(Barrier, "step");
    trace
        .on(0)
        .repeats("common", 9_000, 1_000)
        .repeats("extra", 1_000, 1_000)
        .signals(barrier, true);
    trace.on(1).repeats("common", 9_000, 1_000).waits(barrier, 10 * MS);
    assert_eq!(causes(&trace.report().waits[0]), [("t::extra", 1.0)]);
}

#[test]
fn a_phase_far_longer_than_the_history_is_still_compared_from_its_start() {
    let mut trace = Trace::new(2);
    let barrier = trace.object(Barrier, "step");
    trace.on(0).runs("before", 500 * MS).signals(barrier, true).runs("extra", 20 * MS);
    trace.on(1).runs("other", 400 * MS).waits(barrier, 500 * MS);
    (0..20_000).for_each(|step| _ = trace.on(step % 2).runs("common", 50_000));
    let signalled = trace.on(0).signals(barrier, true).now();
    trace.on(1).waits(barrier, signalled);
    let report = trace.report();
    assert_eq!(
        report.waits.iter().map(causes).collect::<Vec<_>>(),
        [[("t::before", 100.0)], [("t::extra", 20.0)]]
    );
}

#[test]
fn a_lock_is_charged_to_what_ran_under_it_during_the_wait() {
    let mut trace = Trace::new(3);
    let lock = trace.object(Mutex, "journal");
    trace
        .on(0)
        .runs("outside", 9 * MS)
        .holds(lock, |held| _ = held.runs("early", 2 * MS).runs("late", 4 * MS));
    trace.on(1).runs("outside", 15 * MS).holds(lock, |held| _ = held.runs("second", 2 * MS));
    trace.on(2).runs("outside", 10 * MS).waits(lock, 17 * MS + MS / 2);
    let expected = [("t::late", 4.0), ("t::second", 2.0), ("t::early", 1.0), ("(wake-up)", 0.5)];
    assert_eq!(causes(&trace.report().waits[0]), expected);
}

#[test]
fn of_several_readers_the_last_to_leave_is_charged() {
    let mut trace = Trace::new(3);
    let lock = trace.object(RwLock, "table");
    trace.on(0).holds(lock, |held| _ = held.runs("glance", 3 * MS));
    trace.on(1).holds(lock, |held| _ = held.runs("scan", 8 * MS));
    trace.on(2).runs("outside", MS).waits(lock, 8 * MS);
    assert_eq!(causes(&trace.report().waits[0]), [("t::scan", 7.0)]);
}

#[test]
fn brief_waits_go_to_the_sampled_holds_as_far_as_the_lock_was_held() {
    let mut trace = Trace::new(2);
    let lock = trace.object(Mutex, "journal");
    trace
        .on(0)
        .runs("outside", 50 * MS)
        .holds(lock, |held| _ = held.repeats("a", 1, 3_000).repeats("b", 1, 1_000));
    trace.on(0).totals(lock, NodeTotals { blocking: Nanos(8 * MS), ..NodeTotals::default() });
    trace.on(1).waits_untraced(lock, 10 * MS);
    let report = trace.report();
    assert_eq!(causes(&report.waits[0]), [("t::a", 6.0), ("(wake-up)", 2.0), ("t::b", 2.0)]);
    assert_eq!((report.waits[0].sampled_ns, report.time.sync_ns), (10 * MS, 10 * MS));
}

#[test]
fn a_notifier_that_keeps_the_lock_is_charged_for_that_too() {
    let mut trace = Trace::new(2);
    let (lock, ready) = (trace.object(Mutex, "queue"), trace.object(Condvar, "ready"));
    trace
        .on(0)
        .runs("produce", 2 * MS)
        .holds(lock, |held| _ = held.signals(ready, false).runs("log", 5 * MS));
    trace.on(1).relocks(lock).waits(ready, 7 * MS);
    assert_eq!(causes(&trace.report().waits[0]), [("t::log", 5.0), ("t::produce", 2.0)]);
}

#[test]
fn a_chain_ends_at_the_code_that_slept_and_shows_its_links() {
    let mut trace = Trace::new(3);
    let (lock, barrier) = (trace.object(Mutex, "journal"), trace.object(Barrier, "step"));
    trace.on(2).holds(lock, |held| _ = held.sleeps("write", 40 * MS));
    trace.on(1).waits(lock, 40 * MS).runs("common", MS).signals(barrier, true);
    trace.on(0).runs("common", MS).waits(barrier, 41 * MS);
    let report = trace.report();
    let step = class(&report, "step");
    assert_eq!((causes(step), step.causes[0].blocked_ns), (vec![("t::write", 40.0)], 40 * MS));
    assert_eq!(
        step.chain.iter().map(|link| (link.object.as_str(), link.ns)).collect::<Vec<_>>(),
        [("journal", 40 * MS)]
    );
    assert!(report.waits.iter().all(|class| !class.idle), "a holder that sleeps is never idle");
}

#[test]
fn a_pool_that_waits_for_input_is_idle_at_its_queue_and_at_the_lock_around_that() {
    let mut trace = Trace::new(3);
    let (lock, jobs) = (trace.object(Mutex, "receiver"), trace.object(ChannelEmpty, "jobs"));
    trace.on(0).sleeps("accept", 90 * MS).signals(jobs, false);
    trace.on(1).holds(lock, |held| _ = held.waits(jobs, 90 * MS));
    trace.on(2).waits(lock, 90 * MS);
    let report = trace.report();
    assert_eq!(report.waits.iter().map(|class| class.idle).collect::<Vec<_>>(), [true, true]);
    assert_eq!((report.idle_ns, report.findings.len()), (180 * MS, 0));
}

#[test]
fn a_sender_that_waits_for_a_sleeping_receiver_is_not_idle() {
    let mut trace = Trace::new(2);
    let room = trace.object(ChannelFull, "lines");
    trace.on(0).sleeps("write", 9 * MS).signals(room, false);
    trace.on(1).waits(room, 9 * MS);
    assert!(!trace.report().waits[0].idle);
}

#[test]
fn unlike_causes_at_one_place_make_classes_of_their_own() {
    let mut trace = Trace::new(2);
    let lock = trace.object(Mutex, "journal");
    for (name, time) in [("flush", 5), ("compact", 3), ("flush", 4), ("compact", 2)] {
        let released = trace.on(0).holds(lock, |held| _ = held.runs(name, time * MS)).now();
        trace.on(1).waits(lock, released);
    }
    assert_eq!(
        trace.report().waits.iter().map(causes).collect::<Vec<_>>(),
        [[("t::flush", 9.0)], [("t::compact", 5.0)]]
    );
}

#[test]
fn what_is_lost_or_was_never_signalled_is_unexplained() {
    let mut trace = Trace::new(2);
    let [lost, silent] = ["lost", "silent"].map(|name| trace.object(Condvar, name));
    let lock = trace.object(Mutex, "dropped");
    trace
        .on(0)
        .runs("seen", 2 * MS)
        .event(Event::Lost)
        .runs("guessed", 6 * MS)
        .signals(lost, false);
    trace.on(1).waits(lost, 8 * MS).waits(silent, 9 * MS).waits_untraced(lock, 3 * MS);
    trace.on(1).totals(lock, NodeTotals { lost_wait: Nanos(3 * MS), ..NodeTotals::default() });
    let report = trace.report();
    assert_eq!(causes(class(&report, "lost")), [("(unexplained)", 6.0), ("t::seen", 2.0)]);
    assert_eq!(causes(class(&report, "silent")), [("(unexplained)", 1.0)]);
    assert_eq!(causes(class(&report, "dropped")), [("(unexplained)", 3.0)]);
}

#[test]
fn a_wait_that_times_out_or_never_ends_is_idle_unless_it_is_for_a_lock() {
    let mut trace = Trace::new(3);
    let (tick, lock) = (trace.object(Condvar, "tick"), trace.object(Mutex, "stuck"));
    trace.on(0).runs("main", 9 * MS);
    trace.on(1).waits_with(tick, 5 * MS, WaitOutcome::TimedOut).waits_with(
        tick,
        9 * MS,
        WaitOutcome::Unfinished,
    );
    trace.on(2).waits_with(lock, 4 * MS, WaitOutcome::TimedOut).waits_with(
        lock,
        9 * MS,
        WaitOutcome::Unfinished,
    );
    let report = trace.report();
    assert_eq!([class(&report, "tick").idle, class(&report, "stuck").idle], [true, false]);
    assert_eq!(causes(class(&report, "stuck")), [("(unexplained)", 9.0)]);
    assert_eq!(terms(&report.critical_path), [("t::main", 9.0)]);
}

#[test]
fn a_thread_that_started_late_passes_the_blame_to_its_parent() {
    let mut trace = Trace::new(1);
    let barrier = trace.object(Barrier, "step");
    let early = trace.on(0).spawns();
    let late = trace.on(0).runs("load", 7 * MS).spawns();
    trace.on(late).runs("common", MS).signals(barrier, true).ends();
    trace.on(early).runs("common", MS).waits(barrier, 8 * MS).ends();
    assert_eq!(causes(&trace.report().waits[0]), [("t::load", 7.0)]);
}

#[test]
fn a_hidden_lock_is_charged_to_each_waker_in_turn_and_named_from_samples() {
    let mut trace = Trace::new(3);
    let lock = trace.hidden("std::sys::sync::mutex::futex::Mutex::lock_contended", "store::put");
    trace.on(0).computes("t::innocent:1", 50).computes("t::rehash::{{closure}}:2", 10);
    trace.on(0).signals(lock, false);
    trace
        .on(1)
        .runs("outside", 190 * MS)
        .waits(lock, 240 * MS)
        .runs("second", 10 * MS)
        .signals(lock, false);
    trace.on(2).runs("outside", 200 * MS).waits(lock, 250 * MS);
    let report = trace.report();
    let class = class(&report, "mutex in store::put");
    assert_eq!(causes(class), [("(unprobed)", 90.0), ("t::second", 10.0)]);
    assert_eq!(class.causes[0].function.as_ref().unwrap().name, "t::rehash");
}

#[test]
fn a_probe_is_not_said_to_be_in_the_caller_that_it_was_inlined_into() {
    let function = |symbol: &str| {
        let mut trace = Trace::new(2);
        let step = trace.object(Barrier, "step");
        trace
            .on(0)
            .runs("caller", MS)
            .within("inlined", |call| _ = call.computes(&format!("{symbol}:1"), 50));
        pdbg_traces::scenes::meet(&mut trace, step, 2);
        let report = trace.report();
        class(&report, "step").causes[0].function.as_ref().map(|function| function.name.clone())
    };
    assert_eq!(["t::callee", "t::caller"].map(function), [Some("t::callee".to_owned()), None]);
}

#[test]
fn how_two_producers_once_differed_is_not_blamed_for_ever() {
    let mut trace = Trace::new(3);
    let items = trace.object(ChannelEmpty, "items");
    trace.on(0).runs("start_up", 101 * MS);
    for round in 0..500 {
        for producer in [1, 0].into_iter().filter(|&producer| producer == 1 || round >= 50) {
            let sent = trace.on(producer).runs("produce", 2 * MS).signals(items, false).now();
            if sent > trace.on(2).now() {
                trace.on(2).waits(items, sent);
            }
        }
    }
    let report = trace.report();
    let blamed = report
        .waits
        .iter()
        .flat_map(|class| &class.causes)
        .filter(|cause| cause.probe == "t::start_up");
    assert!(blamed.map(|cause| cause.ns).sum::<u64>() < 101 * MS);
}

#[test]
fn untraced_waits_for_work_are_idle_if_those_that_were_traced_are() {
    let mut trace = Trace::new(2);
    let jobs = trace.object(ChannelEmpty, "jobs");
    trace.on(0).sleeps("accept", 100_000).signals(jobs, false);
    trace.on(1).waits(jobs, 100_000).waits_untraced(jobs, 50 * MS);
    let report = trace.report();
    assert_eq!(
        (report.idle_ns, causes(&report.waits[0])),
        (50 * MS + 100_000, vec![("t::accept", 50.1)])
    );
}

#[test]
fn a_pool_that_is_left_waiting_behind_its_queues_lock_is_idle() {
    let mut trace = Trace::new(3);
    let (lock, jobs) = (trace.object(Mutex, "receiver"), trace.object(ChannelEmpty, "jobs"));
    trace.on(0).runs("main", 9 * MS);
    trace.on(1).holds(lock, |_| ()).waits_with(jobs, 9 * MS, WaitOutcome::Unfinished);
    trace.on(2).waits_with(lock, 9 * MS, WaitOutcome::Unfinished);
    assert_eq!(trace.report().idle_ns, 18 * MS);
}

#[test]
fn brief_waits_at_the_two_ends_of_a_channel_keep_their_own_causes() {
    let mut trace = Trace::new(2);
    let changed = trace.object(Condvar, "changed");
    trace.on(1).within("receive", |receive| {
        receive.waits(changed, 100_000).waits_untraced(changed, 5 * MS).signals(changed, false);
        receive.runs("consume", 100_000).signals(changed, false);
    });
    trace.on(0).runs("produce", 100_000).signals(changed, false).runs("other", 5 * MS + 1);
    trace.on(0).within("send", |send| _ = send.waits(changed, 5 * MS + 200_000));
    let report = trace.report();
    assert_eq!(
        (report.waits[0].waiter.as_str(), causes(&report.waits[0])),
        ("t::receive", vec![("t::produce", 5.1)])
    );
}

#[test]
fn an_interrupt_in_one_sampled_hold_does_not_swamp_the_rest() {
    let mut trace = Trace::new(2);
    let lock = trace.object(Mutex, "journal");
    for interrupt in [100, 40_000, 100] {
        trace
            .on(0)
            .times_hold(lock, 500)
            .holds(lock, |held| _ = held.repeats("update", 1, 500).pass(interrupt, 0, 0));
    }
    trace.on(0).totals(lock, NodeTotals { blocking: Nanos(10 * MS), ..NodeTotals::default() });
    trace.on(1).waits_untraced(lock, 10 * MS);
    assert_eq!(causes(&trace.report().waits[0]), [("t::update", 10.0)]);
}

#[test]
fn brief_waits_for_work_give_way_when_the_producer_is_freed() {
    let mut trace = Trace::new(2);
    let (lock, filled) = (trace.object(Mutex, "list"), trace.object(Condvar, "filled"));
    for _ in 0..10 {
        let signalled = trace.on(0).runs("make", 10 * MS).signals(filled, false).now();
        trace.on(1).waits_untraced(filled, 9 * MS + 990_000).waits(filled, signalled);
        let free = trace.on(1).holds(lock, |held| _ = held.runs("save", 10 * MS)).now();
        trace.on(0).waits(lock, free);
    }
    let found = &trace.report().findings[0];
    assert_eq!((&*found.subject, found.lost_ns / (10 * MS)), ("list", 9));
}
