//! Probes and locks work wherever the host puts them, and leave its state alone.

use crate::harness::{Build, Fixture, Rows, run, unchanged, unchanged_with};

const BACK_ENDS: [Build; 2] = [Build::Enabled, Build::Portable];

#[test]
fn before_main() {
    for build in BACK_ENDS {
        let report = unchanged(build, "places", "before_main");
        assert_eq!(report.object("early").operations, 1);
    }
}

#[test]
fn in_thread_local_destructors() {
    let report = unchanged(Build::Enabled, "places", "destructors");
    assert_eq!((report.probe("places::add").calls, report.object("total").operations), (4, 5));
    unchanged(Build::Portable, "places", "destructors");
}

#[test]
fn in_the_destructor_of_a_pthread_key() {
    let report = unchanged(Build::Enabled, "places", "key_destructor");
    assert_eq!(report.probe("places::add").calls, 1);
    let passive = |fixture: Fixture| fixture.env("PDBG", "passive");
    let run = unchanged_with(Build::Enabled, "places", "key_destructor", passive);
    assert_eq!(run.report().probe("places::add").calls, 1);
}

#[test]
fn in_a_signal_handler() {
    let run = run("places", "handler");
    let report = run.report();
    assert_eq!(report.probe("places::hot").calls, run.printed("calls"));
    assert_eq!(report.object("total").operations, run.printed("calls"));
    // A handler that interrupts the recorder itself is not counted.
    let handled = report.probe("places::handler::handle").calls;
    assert!((1..=run.printed("handled")).contains(&handled), "{handled}");
}

#[test]
fn in_a_global_allocator_that_takes_locks() {
    for (build, mode) in
        [(Build::Enabled, "on"), (Build::Enabled, "passive"), (Build::Portable, "on")]
    {
        let run =
            unchanged_with(build, "allocator", "allocates", |fixture| fixture.env("PDBG", mode));
        assert_eq!(run.report().probe("allocator::marked").calls, 20_000, "{build:?} {mode}");
    }
}

#[test]
fn a_fork_never_finds_the_allocator_locked_by_pdbg() {
    unchanged(Build::Enabled, "allocator", "forks");
}

#[test]
fn in_a_library_that_is_loaded_and_unloaded() {
    let plugin = Build::Enabled.library("plugin");
    for scenario in ["unloaded", "loaded_by_a_thread_that_ends"] {
        let run = Build::Disabled
            .fixture("loader", scenario)
            .env("PLUGIN", plugin.to_str().unwrap())
            .run();
        assert!(run.status.success() && run.stdout == "done\n", "{run:#?}");
        let report = run.report();
        assert_eq!((report.probe("plugin::add").calls, report.object("total").operations), (4, 4));
        assert!(report.memory.samples > 0);
    }
}

#[test]
fn in_two_such_libraries_which_each_report() {
    let plugin = Build::Enabled.library("plugin");
    let fixture = Build::Disabled.fixture("loader", "two_copies");
    for copy in ["first.so", "second.so"] {
        std::fs::copy(&plugin, fixture.directory.join(copy)).unwrap();
    }
    let run = fixture.env("PDBG_REPORT", "summary").run();
    assert!(run.status.success() && run.complaints().is_empty(), "{run:#?}");
    assert_eq!(run.stderr.matches("pdbg  ").count(), 2, "{}", run.stderr);
}

#[test]
fn on_a_small_coroutine_stack() {
    let report = unchanged(Build::Enabled, "places", "coroutine");
    assert_eq!(report.probe("places::add").calls, 1);
}

#[test]
fn errno_is_kept() {
    for build in BACK_ENDS {
        unchanged(build, "places", "errno");
    }
}

#[test]
fn threads_keep_their_ids() {
    unchanged(Build::Enabled, "places", "thread_ids");
    unchanged(Build::Portable, "places", "own_thread_ids");
}

#[test]
fn threads_have_their_whole_names() {
    let report = unchanged(Build::Enabled, "places", "thread_names");
    let names: Vec<_> = report.threads.iter().map(|thread| &thread.name).collect();
    assert_eq!(names, ["main", "a-long-name-with-a-probe", "a-long-name-without-one", "short"]);
}

#[test]
fn no_descriptor_is_kept_not_even_in_place_of_a_closed_stdin() {
    // SAFETY: the child has no further use for its standard input.
    let close = |fixture: Fixture| fixture.before_exec(|| unsafe { libc::close(0) });
    assert!(unchanged_with(Build::Enabled, "places", "descriptors", close).report().recorded);
}
