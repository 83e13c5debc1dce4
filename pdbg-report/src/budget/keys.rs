//! The keys of a budget, and the figure that each one limits.

use self::Unit::{Count, Nanos, Rate, Share};
use self::Unmeasured::Because;
use super::objects::ObjectTotals;
use crate::{ENOUGH_SAMPLES, FindingKind, Percentiles, Probe, Report, Time};

/// How a limit is written, and its figure shown.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unit {
    Count,
    /// One count divided by another.
    Rate,
    Nanos,
    Share,
}

/// Why a report lacks a figure.
pub(super) enum Unmeasured {
    Because(&'static str),
    /// Memory stalls are unavailable, or rest on only this many samples.
    Stalls(u64),
}

/// Counts are exact up to 2^53.
type Figure = Result<f64, Unmeasured>;

/// Reads a figure of the run, of a probe, or of the objects that have one name.
#[derive(Clone, Copy)]
pub(super) enum Metric {
    Run(fn(&Report) -> Figure),
    Probe(fn(&Probe, &Report) -> Figure),
    Object(fn(&ObjectTotals, &Report) -> Figure),
}

/// A limit that a budget can set.
pub(super) struct Key {
    /// `max_` or `min_`, and the figure's name.
    pub(super) name: &'static str,
    pub(super) unit: Unit,
    pub(super) metric: Metric,
}

impl Key {
    pub(super) fn is_minimum(&self) -> bool {
        self.name.starts_with("min_")
    }

    pub(super) fn figure_name(&self) -> &'static str {
        &self.name["max_".len()..]
    }
}

const fn run(name: &'static str, unit: Unit, read: fn(&Report) -> Figure) -> Key {
    Key { name, unit, metric: Metric::Run(read) }
}

const fn probe(name: &'static str, unit: Unit, read: fn(&Probe, &Report) -> Figure) -> Key {
    Key { name, unit, metric: Metric::Probe(read) }
}

const fn object(name: &'static str, unit: Unit, read: fn(&ObjectTotals, &Report) -> Figure) -> Key {
    Key { name, unit, metric: Metric::Object(read) }
}

const UNTRACED: &str = "waits were not traced, as under PDBG=passive";
const NO_ALLOCATOR: &str = "pdbg::Allocator is not the program's #[global_allocator]";

pub(super) const RUN: &[Key] = &[
    run("max_wall", Nanos, |run| Ok(run.wall_ns as f64)),
    run("max_sync_share", Share, |run| busy_share(run.lost_sync_ns(), run)),
    run("max_memory_share", Share, |run| {
        busy_share(stalled_ns(&run.time, run.memory.samples, run)?, run)
    }),
    run("min_parallel_efficiency", Share, |run| {
        Ok(run.efficiency.ok_or(Because(UNTRACED))?.parallel)
    }),
    run("min_load_balance", Share, |run| Ok(run.efficiency.ok_or(Because(UNTRACED))?.load_balance)),
];

pub(super) const PROBE: &[Key] = &[
    probe("max_calls", Count, |probe, _| Ok(probe.calls as f64)),
    probe("min_calls", Count, |probe, _| Ok(probe.calls as f64)),
    probe("max_iterations", Count, |probe, _| {
        known(probe.iterations, "the probe is not on a loop")
    }),
    probe("max_allocations", Count, |probe, _| known(probe.allocations, NO_ALLOCATOR)),
    probe("max_allocations_per_call", Rate, |probe, _| {
        Ok(known(probe.allocations, NO_ALLOCATOR)? / probe.calls.max(1) as f64)
    }),
    probe("max_allocated_bytes", Count, |probe, _| known(probe.allocated_bytes, NO_ALLOCATOR)),
    probe("max_total", Nanos, |probe, _| Ok(reliable(probe)?.total.total_ns() as f64)),
    probe("max_self", Nanos, |probe, _| Ok(reliable(probe)?.own.total_ns() as f64)),
    probe("max_p50", Nanos, |probe, _| Ok(percentiles(probe)?.p50_ns as f64)),
    probe("max_p90", Nanos, |probe, _| Ok(percentiles(probe)?.p90_ns as f64)),
    probe("max_p99", Nanos, |probe, _| Ok(percentiles(probe)?.p99_ns as f64)),
    probe("max_poll_p50", Nanos, |probe, _| Ok(polls(probe)?.p50_ns as f64)),
    probe("max_poll_p90", Nanos, |probe, _| Ok(polls(probe)?.p90_ns as f64)),
    probe("max_poll_p99", Nanos, |probe, _| Ok(polls(probe)?.p99_ns as f64)),
    probe("max_suspended", Nanos, |probe, _| Ok(reliable(probe)?.suspended_ns as f64)),
    probe("max_memory_share", Share, |probe, run| {
        let stalled = stalled_ns(&reliable(probe)?.total, probe.samples, run)?;
        Ok(stalled as f64 / probe.total.total_ns().max(1) as f64)
    }),
];

pub(super) const OBJECT: &[Key] = &[
    object("max_operations", Count, |all, _| Ok(all.operations)),
    object("max_acquisitions", Count, |all, _| {
        all.acquisitions.ok_or(Because("the object is not a lock. Use max_operations"))
    }),
    object("max_waits", Count, |all, _| Ok(all.waits)),
    object("max_wait", Nanos, |all, _| Ok(all.wait_ns)),
    object("max_wait_share", Share, |all, run| busy_share(all.lost_ns, run)),
    object("max_hold_p99", Nanos, |all, _| {
        known(all.hold_p99_ns, "no hold of the object was timed")
    }),
];

impl Unmeasured {
    pub(super) fn reason(&self, report: &Report) -> String {
        match (self, &report.memory.unavailable) {
            (Because(reason), _) => (*reason).to_owned(),
            (Self::Stalls(_), Some(reason)) => reason.clone(),
            (Self::Stalls(samples), None) => {
                format!("it has {samples} samples, and needs {ENOUGH_SAMPLES}")
            }
        }
    }
}

/// Why `report` could not have a finding of this kind, if it could not.
pub(super) fn why_undetectable(kind: FindingKind, report: &Report) -> Option<&str> {
    match kind {
        FindingKind::ExtraWork if report.scaling.is_empty() => {
            Some("only a report saved by `cargo pdbg scale --output` can show it")
        }
        _ if report.efficiency.is_none() => Some(UNTRACED),
        FindingKind::FalseSharing | FindingKind::TrueSharing | FindingKind::MemoryBound => {
            report.memory.unavailable.as_deref()
        }
        _ => None,
    }
}

fn known(figure: Option<u64>, or_else: &'static str) -> Figure {
    Ok(figure.ok_or(Because(or_else))? as f64)
}

/// `part_ns` as a share of the threads' time less idle time, which only tracing can tell apart.
fn busy_share(part_ns: u64, report: &Report) -> Figure {
    report.efficiency.ok_or(Because(UNTRACED))?;
    Ok(part_ns as f64 / report.busy_ns().max(1) as f64)
}

fn stalled_ns(time: &Time, samples: u64, report: &Report) -> Result<u64, Unmeasured> {
    match (&report.memory.unavailable, time.memory_ns) {
        (None, Some(stalled)) if samples >= ENOUGH_SAMPLES => Ok(stalled),
        _ => Err(Unmeasured::Stalls(samples)),
    }
}

fn reliable(probe: &Probe) -> Result<&Probe, Unmeasured> {
    if probe.unreliable {
        Err(Because("the probe's times are marked unreliable"))
    } else {
        Ok(probe)
    }
}

fn percentiles(probe: &Probe) -> Result<&Percentiles, Unmeasured> {
    reliable(probe)?.percentiles.as_ref().ok_or(Because(match probe.polls {
        Some(_) => {
            "no whole call of the probe was timed. For its polls, use max_poll_p99 or the like"
        }
        None => "no call of the probe was timed",
    }))
}

fn polls(probe: &Probe) -> Result<&Percentiles, Unmeasured> {
    reliable(probe)?.polls.as_ref().ok_or(Because("no poll of the probe was timed"))
}
