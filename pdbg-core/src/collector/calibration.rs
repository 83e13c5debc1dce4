//! Measures what probes, locks and accesses cost on this machine, by running some.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::record::{ExecutionMode, ProbeKind};
use crate::site::{ProbePlace, Site};
use crate::{clock, enter, thread};

/// A new site's first calls are traced, so these measure the cost of timing.
static TIMED: [Site; 4] = [const { site() }; 4];
static COUNTED: Site = site();

const fn site() -> Site {
    Site::probe(ProbePlace {
        kind: ProbeKind::Function,
        execution: ExecutionMode::PLAIN,
        module: "",
        marker: || "",
        function_label: None,
        label: None,
        file: "",
        line: 0,
    })
}

/// The nanoseconds that counting a call takes, and those that timing it takes.
pub(super) fn measure() -> (f64, f64) {
    let costs = thread::dry_run(|| {
        let per_timing = TIMED.iter().map(|site| cost(site, 1, 16)).fold(f64::MAX, f64::min);
        let per_count = least(8, &|| cost(&COUNTED, 2_048, 256));
        (per_count, per_timing)
    });
    costs.unwrap_or_default()
}

/// The nanoseconds that an atomic addition takes, and a plain one to memory, with no other thread.
pub(super) fn accesses() -> (f64, f64) {
    let number = AtomicU64::new(0);
    let number = black_box(&number);
    let atomic = least(4, &|| time(1_024, || _ = number.fetch_add(1, Relaxed)));
    let plain = least(4, &|| time(1_024, || number.store(number.load(Relaxed) + 1, Relaxed)));
    (atomic, plain)
}

/// The nanoseconds that it takes to lock and unlock a mutex that nobody else wants.
pub(super) fn lock() -> f64 {
    let lock = std::sync::Mutex::new(());
    least(4, &|| time(128, || drop(black_box(&lock).lock())))
}

/// The least of several measurements, since any may be preempted.
#[inline(never)]
fn least(rounds: u32, measure: &dyn Fn() -> f64) -> f64 {
    (0..rounds).map(|_| measure()).fold(f64::MAX, f64::min)
}

#[inline(never)]
fn cost(site: &'static Site, warm_up: u32, calls: u32) -> f64 {
    let call = || drop(enter(black_box(site)));
    time(warm_up, call);
    time(calls, call)
}

fn time(times: u32, work: impl Fn()) -> f64 {
    let start = clock::now();
    (0..times).for_each(|_| work());
    (clock::now() - start - clock::read_cost()).as_f64() / f64::from(times)
}
