//! pdbg needs little of the host's stacks.

use crate::harness::{Build, Fixture, Rows, unchanged, unchanged_with};

#[test]
fn the_smallest_thread_has_room_in_a_debug_build() {
    for (build, mode) in [(Build::Debug, "on"), (Build::Debug, "passive"), (Build::Static, "on")] {
        let run =
            unchanged_with(build, "stacks", "small_threads", |f: Fixture| f.env("PDBG", mode));
        assert_eq!(run.report().probe("stacks::add").calls, 5, "{build:?} {mode}");
    }
}

#[test]
fn no_sample_lands_on_a_coroutines_stack() {
    for build in [Build::Enabled, Build::Debug, Build::Static] {
        let report = unchanged(build, "stacks", "coroutine");
        assert!(report.memory.samples > 0, "{build:?}");
    }
}

#[test]
fn nor_on_an_alternate_stack_that_is_too_small() {
    for build in [Build::Enabled, Build::Debug, Build::Static] {
        let report = unchanged(build, "stacks", "small_alternate_stack");
        assert!(report.memory.samples > 0, "{build:?}");
    }
}

#[test]
fn nor_does_the_signal_that_holds_a_thread() {
    for mode in ["on", "passive"] {
        unchanged_with(Build::Debug, "stacks", "held_on_one", |f| f.env("PDBG", mode)).report();
    }
}

#[test]
fn an_alternate_stack_with_room_stays_the_hosts() {
    let run = unchanged_with(Build::Debug, "stacks", "own_alternate_stack", |fixture| fixture);
    assert_eq!((&*run.stdout, run.report().probe("stacks::add").calls), ("true\n", 1));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_probe_adds_sixteen_bytes_to_a_frame() {
    let [plain, probed] =
        [Build::Disabled, Build::Enabled].map(|b| b.fixture("stacks", "frames").run());
    for walk in ["length", "weighted", "mutual"] {
        let (plain, probed) = (plain.printed(walk), probed.printed(walk));
        assert!(plain >= 16 && probed <= plain + 16, "{walk}: {probed} against {plain}");
    }
}
