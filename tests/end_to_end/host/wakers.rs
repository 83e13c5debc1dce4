//! A probed future's waker does exactly what the executor's would. The fixtures assert the counts.

use crate::harness::{Build, Rows, unchanged};

#[test]
fn clones_wakes_drops_and_will_wake_are_as_without_probes() {
    for scenario in ["counted", "changing_clones"] {
        unchanged(Build::Enabled, "wakers", scenario);
    }
}

#[test]
fn a_waker_works_after_its_future_and_on_any_thread() {
    for scenario in ["outlives", "other_threads"] {
        unchanged(Build::Enabled, "wakers", scenario);
    }
}

#[test]
fn a_panic_ends_the_poll() {
    let report = unchanged(Build::Enabled, "wakers", "panics");
    let inner = report.probe("wakers::inner");
    assert_eq!((inner.calls, inner.unreliable), (3, false));
    assert_eq!(report.call_tree.iter().map(|call| call.depth).max(), Some(2));
}

#[test]
fn kinds_past_the_limit_and_wakers_with_static_or_no_data_are_left_alone() {
    for scenario in ["many_kinds", "left_alone"] {
        unchanged(Build::Enabled, "wakers", scenario);
    }
}

#[test]
fn a_waker_that_carries_data_for_a_generator_is_left_alone() {
    unchanged(Build::Enabled, "wakers", "on_stack");
}
