//! The causes of waits, against programs in which they were planted.

use pdbg::report::{Cause, Report, WaitClass, no_probe};

use crate::harness::run;

fn classes<'a>(report: &'a Report, object: &'a str) -> impl Iterator<Item = &'a WaitClass> {
    report.waits.iter().filter(move |class| class.object.starts_with(object))
}

/// The share of the waiting at `object` that went to `probe`. What the machine's other work adds
/// is left out: the latency of waking, and time in which the culprit had no core.
fn blame(report: &Report, object: &str, probe: &str) -> f64 {
    let causes = || classes(report, object).flat_map(|class| &class.causes);
    let own = |cause: &Cause| (cause.ns - cause.preempted_ns) as f64;
    let all: f64 = causes().filter(|cause| cause.probe != no_probe::WAKE_UP).map(own).sum();
    causes().filter(|cause| cause.probe == format!("blame::{probe}")).map(own).sum::<f64>() / all
}

#[track_caller]
fn assert_blames(scenario: &str, object: &str, probe: &str) -> Report {
    let report = run("blame", scenario).report();
    let share = blame(&report, object, probe);
    assert!(share > 0.7, "{probe} has {share} of the blame in {scenario}");
    report
}

#[test]
fn a_barrier_blames_the_difference_and_not_the_largest_function() {
    assert_blames("barrier", "step", "short");
    assert_blames("barrier_rotating", "step", "short");
}

#[test]
fn a_barrier_blames_calls_too_short_to_trace() {
    let report = run("blame", "barrier_hot_calls").report();
    // The threads' speeds differ as the machine's load does, so the common calls never quite cancel.
    assert!(blame(&report, "step", "extra_item") > 0.4);
}

#[test]
fn a_lock_blames_the_code_under_it() {
    assert_blames("lock", "journal", "under_lock");
    assert_blames("lock_rare_holder", "journal", "flush");
    assert_blames("writer", "table", "under_lock");
    assert_blames("readers", "table", "under_lock");
}

#[test]
fn a_lock_blames_holds_too_brief_to_trace() {
    assert_blames("lock_brief", "journal", "update");
}

#[test]
fn a_condvar_blames_its_producer() {
    assert_blames("producer", "ready", "produce");
    assert_blames("notify_under_lock", "ready", "under_lock");
}

#[test]
fn a_chain_ends_at_the_holder_that_slept() {
    let report = assert_blames("chain", "step", "flush");
    assert_eq!(classes(&report, "step").next().unwrap().chain[0].object, "journal");
}

#[cfg(target_os = "linux")]
mod with_the_hooks {
    use pdbg::report::{FindingKind, ObjectKind};

    use super::*;

    #[test]
    fn waiting_for_input_is_idle_and_healthy() {
        let run = run("blame", "idle_consumer");
        let report = run.report();
        let idle: u64 =
            classes(&report, "ready").filter(|class| class.idle).map(|class| class.wait_ns).sum();
        assert!(idle > 100_000_000 && report.findings.is_empty());
        assert!(run.stderr.contains("Healthy"));
    }

    #[test]
    fn a_plain_mutex_gets_a_waiter_a_cause_and_a_finding() {
        let report = assert_blames("hidden_lock", "mutex", "flush");
        let class = classes(&report, "mutex").next().unwrap();
        assert_eq!((class.kind, class.waiter.as_str()), (ObjectKind::Hidden, "blame::append"));
        let finding = &report.findings[0];
        assert_eq!(
            (finding.kind, finding.probe.as_str()),
            (FindingKind::LockContention, "blame::flush")
        );
    }

    #[test]
    fn a_plain_barrier_blames_the_difference() {
        assert_blames("hidden_barrier", "barrier", "short");
    }

    #[test]
    fn a_pool_of_plain_types_that_waits_for_input_is_idle() {
        let report = run("blame", "hidden_idle_pool").report();
        let lost: u64 =
            report.waits.iter().filter(|class| !class.idle).map(|class| class.wait_ns).sum();
        assert!(report.idle_ns > 3 * lost && report.findings.is_empty());
    }

    #[test]
    fn a_culprit_with_no_probe_is_named_from_samples() {
        let report = run("blame", "hidden_unprobed").report();
        let cause = &classes(&report, "mutex").next().unwrap().causes[0];
        assert_eq!(
            (cause.probe.as_str(), cause.function.as_ref().unwrap().name.as_str()),
            (no_probe::UNPROBED, "blame::digest")
        );
    }

    #[test]
    fn a_wait_at_a_wrapper_is_not_counted_again_as_hidden() {
        for scenario in ["lock", "barrier", "producer"] {
            let report = run("blame", scenario).report();
            // Threads that start at once can meet at a lock of std's, so there may be a few.
            let hidden = report.objects.iter().filter(|object| object.kind == ObjectKind::Hidden);
            let (hidden, wrapped) =
                (hidden.map(|object| object.waits).sum::<u64>(), &report.objects[0]);
            assert!(wrapped.kind != ObjectKind::Hidden && hidden < wrapped.waits / 2);
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_long_wait_in_the_midst_of_a_fight_is_traced_to_its_culprit() {
    for scenario in ["stall_then_wake_each", "stall_then_wake_all", "stall_then_wake_unseen"] {
        let report = run("futexes", scenario).report();
        let classes = || report.waits.iter().filter(|it| it.waiter == "futexes::fight_then_wait");
        let causes = classes().flat_map(|class| &class.causes);
        let blamed: u64 = causes.filter(|it| it.probe == "futexes::rebuild").map(|it| it.ns).sum();
        let sampled: u64 = classes().map(|class| class.sampled_ns).sum();
        // Three threads wait ten times for 40 ms.
        assert!(blamed > 600_000_000 && sampled < blamed / 4, "{scenario}: {:#?}", report.waits);
    }
}
