//! Budgets as assertions in ordinary tests, which run side by side.

use std::alloc::System;
use std::thread;

use pdbg::sync::Mutex;
use pdbg::{Report, probe, profile};

#[global_allocator]
static ALLOCATOR: pdbg::Allocator = pdbg::Allocator::new(System);

#[probe]
fn record(journal: &Mutex<u64>) {
    *journal.lock().unwrap() += 1;
}

/// Two threads contend for 20,000 acquisitions, and then there are `extra` more.
fn journalling(extra: usize) -> Report {
    let work = || {
        let journal = Mutex::named("journal", 0);
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| (0..10_000).for_each(|_| record(&journal)));
            }
        });
        (0..extra).for_each(|_| record(&journal));
    };
    profile(work).1
}

const ACQUISITIONS: &str = "object.journal.max_acquisitions = 20_000";

#[test]
#[cfg(all(feature = "enabled", target_os = "linux"))]
fn one_acquisition_too_many_fails_every_time() {
    for _ in 0..20 {
        journalling(0).assert_budget(ACQUISITIONS);
        let error = journalling(1).check_budget(ACQUISITIONS).unwrap_err().to_string();
        assert!(error.contains("acquisitions 20001, over"), "{error}");
    }
}

#[test]
#[cfg(feature = "enabled")]
fn one_allocation_too_many_fails_every_time() {
    #[probe]
    fn allocate(boxes: usize) {
        (0..boxes).for_each(|number| drop(std::hint::black_box(Box::new(number))));
    }
    for allowed in [0, 1, 10_000].repeat(7) {
        let budget = format!(
            "probe.'budgets::one_allocation_too_many_fails_every_time::allocate'.max_allocations = {allowed}"
        );
        profile(|| allocate(allowed)).1.assert_budget(&budget);
        let error = profile(|| allocate(allowed + 1)).1.check_budget(&budget).unwrap_err();
        assert!(
            error.to_string().contains(&format!("allocations {}, over", allowed + 1)),
            "{error}"
        );
    }
}

#[test]
#[cfg_attr(feature = "enabled", should_panic = "over budget")]
#[cfg_attr(not(feature = "enabled"), should_panic = "--features pdbg/enabled")]
fn an_assertion_that_fails_says_why() {
    journalling(20_001).assert_budget(ACQUISITIONS);
}
