//! Notes on what recording cost, and on what it left out so as to cost less.

use pdbg_report::{Probe, figures};

use super::duration;
use crate::collections::CollectVec;
use crate::collections::order::costliest;
use crate::profile::Profile;
use crate::thresholds::*;

/// Names the probes whose calls are too short for one, where that has a cost worth knowing.
pub(super) fn on_tiny_probes(profile: &Profile<'_>, note: &mut dyn FnMut(String)) {
    let cost = |probe: &Probe| probe.calls as f64 * profile.run.costs.per_count;
    let mean = |probe: &Probe| probe.own.running_ns() as f64 / probe.calls as f64;
    let is_tiny = |probe: &&Probe| {
        mean(probe) < MAX_TINY_CALL_NS && cost(probe) > MIN_TINY_PROBE_SHARE * profile.running()
    };
    let tiny = profile.tables.probes.iter().filter(is_tiny).collect_vec();
    for probe in costliest(tiny, MAX_TINY_PROBES, |probe| cost(probe)) {
        note(format!(
            "The probe on {} ({}:{}) cost at least {}, or {} of the running time, as its calls take only {}. Put it on a caller or on the loop.",
            probe.name,
            probe.file,
            probe.line,
            duration(cost(probe)),
            figures::share(cost(probe) as u64, profile.running().max(cost(probe)) as u64),
            duration(mean(probe)),
        ));
    }
}

pub(super) fn on_thinning(profile: &Profile<'_>, note: &mut dyn FnMut(String)) {
    let accounts = || profile.accounts.values();
    let thinned: f64 = accounts().map(|account| account.totals.thinned_wait.as_f64()).sum();
    let waited: f64 = accounts().map(|account| account.wait.as_f64()).sum();
    if profile.catalog().most_thinning.of_waits() > 1 && thinned > MIN_NOTED_SHARE * waited {
        note(format!(
            "The causes of {} of the waiting, as the waits were too many to trace. Their times are whole, and their causes are estimated from the rest.",
            figures::share(thinned as u64, waited as u64)
        ));
    }
    if let lost @ 1.. = profile.run.lost_events {
        note(format!(
            "{lost} events were lost. Counts and waiting times are whole; some causes are unexplained."
        ));
    }
    if let lost @ 1.. = profile.run.lost_samples {
        note(format!("{lost} samples were lost. Their time is shared out by the others."));
    }
}
