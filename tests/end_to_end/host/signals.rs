//! A host's own handling of signals goes on as it would without pdbg.

use pdbg::Report;

use crate::harness::{Build, Fixture, unchanged, unchanged_with};

/// The host sees no difference, though it was being sampled.
fn unnoticed(scenario: &str) -> Report {
    let report = unchanged(Build::Enabled, "signals", scenario);
    assert!(report.memory.samples > 0, "{:?}", report.memory);
    report
}

fn gave_up_sampling(report: &Report) -> bool {
    report.memory.unavailable.as_ref().is_some_and(|why| why.contains("SIGURG"))
}

#[test]
fn dispositions_read_back_as_the_host_left_them() {
    unnoticed("dispositions");
}

#[test]
fn its_own_handlers_run() {
    unnoticed("own_handlers");
}

#[test]
fn a_handler_that_raises_its_signal_again_gets_a_report() {
    unnoticed("raises_again");
}

#[test]
fn signal_hook_shuts_down_gracefully() {
    unnoticed("signal_hook");
    // Here nothing hides pdbg's handler, so signal-hook calls it from its own.
    unchanged(Build::Static, "signals", "signal_hook");
}

#[test]
fn ctrlc_finds_no_handler_in_its_way() {
    unnoticed("ctrlc");
}

#[test]
fn resetting_every_disposition_loses_neither_samples_nor_the_report() {
    unnoticed("resets");
}

#[test]
fn a_handler_of_sigurg_gets_no_samples() {
    assert!(gave_up_sampling(&unchanged(Build::Enabled, "signals", "own_urgent")));
}

#[test]
fn a_blocked_sigurg_reaches_sigwait() {
    assert!(gave_up_sampling(&unchanged(Build::Enabled, "signals", "sigwait_for_urgent")));
}

#[test]
fn ignored_signals_stay_ignored_and_are_inherited() {
    let ignoring = |fixture: Fixture| {
        fixture.before_exec(|| {
            for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGURG] {
                // SAFETY: ignoring a signal has no preconditions.
                unsafe { libc::signal(signal, libc::SIG_IGN) };
            }
            0
        })
    };
    let run = unchanged_with(Build::Enabled, "signals", "inherits_ignored", ignoring);
    assert!(run.status.success() && gave_up_sampling(&run.report()));
}

#[test]
fn no_sample_lands_on_a_handlers_alternate_stack() {
    unnoticed("alternate_stack");
}

#[test]
fn an_unoptimised_sample_fits_the_room_that_an_alternate_stack_must_have() {
    let used =
        Build::Debug.fixture("signals", "sampled_on_an_alternate_stack").run().printed("handler");
    assert!(used < 12 << 10, "{used}");
}

#[test]
fn signalfd_and_sigwait_get_the_hosts_signals_and_no_others() {
    for scenario in ["signalfd", "sigwait", "sigwait_for_term"] {
        unnoticed(scenario);
    }
}

#[test]
fn the_portable_back_ends_thread_takes_no_signal() {
    unchanged(Build::Portable, "signals", "sigwait_for_term");
}

#[test]
fn a_static_program_has_no_sample_pending_under_its_masks() {
    for scenario in ["signalfd", "sigwait", "ppoll", "masks"] {
        unchanged(Build::Static, "signals", scenario);
    }
}

#[test]
fn no_blocking_call_is_interrupted() {
    unnoticed("ppoll");
    unnoticed("blocking_calls");
}

#[test]
fn no_wait_for_io_uring_ends_early() {
    unnoticed("io_uring");
    unnoticed("polls_beside_io_uring");
}

#[test]
fn sampling_stops_where_no_override_sees_such_a_wait() {
    for (build, scenario) in [(Build::Enabled, "raw_io_uring"), (Build::Static, "io_uring")] {
        let report = unchanged(build, "signals", scenario);
        assert!(report.memory.unavailable.unwrap().contains("io_uring"));
    }
}

#[test]
fn masks_are_read_back_and_inherited_as_the_host_set_them() {
    unnoticed("masks");
    unnoticed("masks_through_a_shell");
}

#[test]
fn a_mask_is_kept_across_exec() {
    for scenario in ["replaces_itself", "replaces_itself_from_c"] {
        let run = unchanged_with(Build::Enabled, "signals", scenario, |fixture| fixture);
        assert!(run.stdout.contains("SigBlk"));
    }
}

#[test]
fn a_mask_that_a_handler_sets_ends_with_it() {
    unnoticed("masks_in_a_handler");
}
