//! While the last report is made, the host's other threads get no further than they would have.

use crate::harness::{Build, Fixture, Rows, unchanged, unchanged_with};

/// The report takes over a second, since it waits that long for a reader.
pub(super) fn slow_report(fixture: Fixture) -> Fixture {
    fixture.fifo("fifo");
    fixture.env("PDBG_PROMETHEUS", "fifo")
}

#[test]
fn they_are_held_at_every_ending() {
    for build in [Build::Enabled, Build::Static] {
        for scenario in ["exits", "aborts", "terminated"] {
            let run = unchanged_with(build, "bystanders", scenario, slow_report);
            assert!(matches!(run.complaints()[..], [line] if line.contains("fifo")), "{run:#?}");
            assert!(run.report().probe("bystanders::work").calls > 0);
        }
    }
}

#[test]
fn in_passive_mode_too() {
    let passive = |fixture: Fixture| slow_report(fixture.env("PDBG", "passive"));
    let run = unchanged_with(Build::Enabled, "bystanders", "exits", passive);
    assert!(run.report().probe("bystanders::work").calls > 0);
}

#[test]
fn but_only_after_whatever_may_wait_for_them() {
    for build in [Build::Enabled, Build::Static] {
        for scenario in ["exit_handler_waits", "destructor_waits", "flush_waits", "reads_a_stream"]
        {
            let report = unchanged(build, "bystanders", scenario);
            assert_eq!(report.probe("bystanders::work").calls, 1, "{build:?} {scenario}");
        }
    }
}

#[test]
fn ctrl_c_gives_a_report_of_a_debug_build_with_many_threads() {
    let report = unchanged(Build::Debug, "bystanders", "interrupted_in_a_crowd");
    assert!(report.object("shared").operations > 0);
}

#[test]
fn one_that_has_the_allocators_lock_gets_to_release_it() {
    for (scenario, mode) in [
        ("exits_while_allocating", "on"),
        #[cfg(target_arch = "x86_64")]
        ("exits_while_allocating", "passive"),
        ("terminated_while_allocating", "on"),
    ] {
        for _ in 0..6 {
            let run =
                unchanged_with(Build::Enabled, "allocator", scenario, |f| f.env("PDBG", mode));
            assert!(run.complaints().is_empty(), "{scenario} {mode}: {run:#?}");
            assert!(run.report().probe("allocator::marked").calls > 0);
        }
    }
}

#[test]
fn one_that_never_will_costs_only_the_report_and_that_is_said() {
    for mode in ["on", "passive"] {
        let scenario = "exits_while_locked_for_good";
        let run = unchanged_with(Build::Enabled, "allocator", scenario, |f| f.env("PDBG", mode));
        assert!(matches!(run.complaints()[..], [line] if line.contains("a lock")), "{run:#?}");
    }
}
