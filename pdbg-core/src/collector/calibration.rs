//! Measures what a probe costs on this machine, by running some.

use std::hint::black_box;

use crate::record::{Manner, ProbeKind};
use crate::site::{ProbePlace, Site};
use crate::{clock, enter, thread};

/// Each of these is so new that it is traced.
static TIMED: [Site; 4] = [const { site() }; 4];
static COUNTED: Site = site();

const fn site() -> Site {
    Site::probe(ProbePlace {
        kind: ProbeKind::Function,
        manner: Manner::PLAIN,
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
    let costs = thread::rehearse(|| {
        // The least of several rounds, since any may lose its core.
        let per_timing = TIMED.iter().map(|site| cost(site, 1, 16)).fold(f64::MAX, f64::min);
        let per_count = (0..8).map(|_| cost(&COUNTED, 2_048, 256)).fold(f64::MAX, f64::min);
        (per_count, per_timing)
    });
    costs.unwrap_or_default()
}

fn cost(site: &'static Site, warm_up: u32, calls: u32) -> f64 {
    let run = |calls| (0..calls).for_each(|_| drop(enter(black_box(site))));
    run(warm_up);
    let start = clock::now();
    run(calls);
    (clock::now() - start - clock::read_cost()).as_f64() / f64::from(calls)
}
