//! When pdbg itself panics or aborts, recording stops and the host runs on.

use crate::harness::{Build, unchanged_with};

fn only_stops_recording(build: Build, scenario: &str) {
    let run = unchanged_with(build, "allocator", scenario, |fixture| fixture);
    let has_stopped = |line: &str| line.contains("recording has stopped");
    assert!(matches!(run.complaints()[..], [line] if has_stopped(line)), "{scenario}: {run:#?}");
    assert!(run.status.success() && run.json.is_none(), "{scenario}: {run:#?}");
}

#[test]
fn a_panic_that_aborts() {
    only_stops_recording(Build::AbortLto, "panics_on_the_collector");
    only_stops_recording(Build::AbortLto, "panics_in_a_snapshot");
}

#[test]
fn an_allocation_that_is_refused() {
    for build in [Build::Enabled, Build::Static] {
        only_stops_recording(build, "refuses_the_collector");
        only_stops_recording(build, "refuses_a_snapshot");
    }
}
