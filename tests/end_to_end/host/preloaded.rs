//! All that holds for a program that links pdbg holds for one that has it preloaded.

use std::collections::BTreeSet;
use std::fs;

use pdbg::Report;
use pdbg::report::ObjectKind;

use super::sandboxes::survives_any_one_forbidden_call;
use super::space::{MIB, peak};
use crate::harness::{Build, Fixture, Run, unchanged_with};

fn unchanged_run(program: &str, scenario: &str) -> Run {
    unchanged_with(Build::Preloaded, program, scenario, |fixture| fixture)
}

/// The report of a run that is unchanged, and to whose standard error pdbg has added nothing.
fn unnoticed(program: &str, scenario: &str) -> Report {
    let run = unchanged_run(program, scenario);
    assert!(!run.has_text_report() && run.complaints().is_empty(), "{scenario}: {run:#?}");
    assert!(run.json.is_some(), "{scenario}: {run:#?}");
    run.report()
}

fn all_unnoticed(program: &str, scenarios: &str) -> Vec<Report> {
    scenarios.split_whitespace().map(|scenario| unnoticed(program, scenario)).collect()
}

#[test]
fn at_every_ending() {
    let scenarios = "returns exits exits_from_a_thread exits_on_a_small_stack holds_stderr panics
        interrupted terminated aborts overflows_its_stack leaves_threads thread_exits
        threads_are_cancelled forks runs_programs";
    assert!(all_unnoticed("endings", scenarios).iter().all(|report| report.program == "endings"));
    all_unnoticed("bare", "pthread_exit system_call");
}

#[test]
fn other_threads_are_held_but_only_after_whatever_may_wait_for_them() {
    let slow_report = |fixture: Fixture| {
        let fifo = fixture.fifo("fifo");
        fixture.env("PDBG_PROMETHEUS", fifo.to_str().unwrap())
    };
    for scenario in ["exits", "aborts", "terminated"] {
        let run = unchanged_with(Build::Preloaded, "bystanders", scenario, slow_report);
        assert!(matches!(run.complaints()[..], [line] if line.contains("fifo")), "{run:#?}");
    }
    all_unnoticed(
        "bystanders",
        "exit_handler_waits destructor_waits flush_waits reads_a_stream interrupted_in_a_crowd",
    );
}

#[test]
fn the_hosts_allocator_is_never_needed() {
    all_unnoticed(
        "allocator",
        "allocates forks exits_while_allocating terminated_while_allocating exits_while_locked_for_good",
    );
}

#[test]
fn signals_are_the_hosts_though_it_is_sampled() {
    let scenarios =
        "dispositions own_handlers raises_again signal_hook ctrlc resets alternate_stack
        signalfd sigwait sigwait_for_term ppoll blocking_calls io_uring polls_beside_io_uring masks
        masks_through_a_shell masks_in_a_handler";
    assert!(all_unnoticed("signals", scenarios).iter().all(|report| report.memory.samples > 0));
    let unsampled = all_unnoticed("signals", "own_urgent sigwait_for_urgent raw_io_uring");
    assert!(unsampled.iter().all(|report| {
        report
            .memory
            .unavailable
            .as_ref()
            .is_some_and(|why| why.contains("SIGURG") || why.contains("io_uring"))
    }));
    for scenario in ["replaces_itself", "replaces_itself_from_c"] {
        assert!(unchanged_run("signals", scenario).stdout.contains("SigBlk"));
    }
}

#[test]
fn in_sandboxes() {
    let whole = "namespaces pid_namespace confines_copies pins_itself asks_what_is_supported binds_every_thread";
    assert!(all_unnoticed("sandbox", whole).iter().all(|report| report.cut_short.is_none()));
    let cut =
        "allows_little allows_little_to_all_threads fails_the_rest strict_mode no_cycle_counter";
    assert!(all_unnoticed("sandbox", cut).iter().all(|report| report.cut_short.is_some()));
    // The text stands in for a file that is out of reach.
    let run = unchanged_run("sandbox", "gives_up_files");
    assert_eq!(run.has_text_report(), run.report().cut_short.is_some());
}

#[test]
fn under_a_filter_that_forbids_any_one_call() {
    survives_any_one_forbidden_call(Build::Preloaded, Build::Disabled, "on");
}

#[test]
fn in_little_address_space() {
    let [plain, preloaded] =
        [Build::Disabled, Build::Preloaded].map(|b| peak(b, "fills_its_limit"));
    assert!(preloaded < plain + 32 * MIB, "{preloaded} against {plain}");
    let limit = |fixture: Fixture| fixture.limited(libc::RLIMIT_AS as i32, plain + 16 * MIB);
    let run = unchanged_with(Build::Preloaded, "space", "fills_its_limit", limit);
    assert!(run.status.success() && run.report().cut_short.is_none(), "{run:#?}");
    unnoticed("space", "locks_its_memory");
}

#[test]
fn on_small_stacks_and_in_odd_places() {
    all_unnoticed(
        "stacks",
        "small_threads coroutine small_alternate_stack held_on_one own_alternate_stack",
    );
    all_unnoticed(
        "places",
        "before_main destructors key_destructor coroutine errno thread_ids descriptors",
    );
}

#[test]
fn beside_libraries_that_are_loaded_later() {
    for build in [Build::Disabled, Build::Enabled] {
        let plugin = build.library("plugin");
        let fixture = Build::Preloaded.fixture("loader", "loaded_by_a_thread_that_ends");
        let run = fixture.env("PLUGIN", plugin.to_str().unwrap()).run();
        assert!(run.status.success() && run.stdout == "done\n" && run.json.is_some(), "{run:#?}");
    }
}

#[test]
fn threads_and_waits_have_the_hosts_names() {
    let threads = unnoticed("places", "thread_names").threads;
    let names: Vec<_> = threads.iter().map(|thread| &thread.name).collect();
    assert_eq!(names, ["main", "a-long-name-wit", "a-long-name-wit", "short"]);
    let report = unnoticed("endings", "waits_at_a_plain_lock");
    let lock = &report.objects[0];
    assert!(lock.kind == ObjectKind::Hidden && lock.name.starts_with("mutex "), "{lock:?}");
    assert!(lock.wait_ns > 250_000_000 && !report.waits[0].idle);
    assert!(
        unnoticed("endings", "thread_exits").objects.iter().any(|it| it.kind == ObjectKind::Join)
    );
}

#[test]
fn it_stays_idle_in_a_program_that_links_pdbg_and_once_the_command_has_ended() {
    let preloaded = Build::Preloaded.fixture("ordinary", "footprint");
    let variables: Vec<_> = (preloaded.command.get_envs())
        .filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())))
        .collect();
    let idle = preloaded.env(pdbg_report::settings::RECORD_VARIABLE, "/gone").run();
    assert!(idle.stdout.contains("Threads:\t1\n") && idle.json.is_none(), "{idle:#?}");

    let mut linked = Build::Enabled.fixture("ordinary", "footprint");
    linked.command.envs(variables);
    let run = linked.run();
    assert!(run.stdout.contains("Threads:\t2\n") && run.report().probes.len() == 1, "{run:#?}");
    let files = fs::read_dir(&linked.directory).unwrap().map(|file| file.unwrap().file_name());
    assert_eq!(
        BTreeSet::from_iter(files),
        ["report.json", "stderr", "stdout"].map(Into::into).into()
    );
}
