//! The keys of a budget, and the figure that each one limits.

use self::Unit::{Count, Nanos, Rate, Share};
use self::Unmeasured::Because;
use crate::{ENOUGH_SAMPLES, FindingKind, Object, ObjectKind, Percentiles, Probe, Report, Time};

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

/// The sums over the objects that have one name, which may be of several kinds.
#[derive(Default)]
pub(super) struct ObjectTotals {
    operations: f64,
    /// `None` unless one of them is a lock.
    acquisitions: Option<f64>,
    waits: f64,
    wait_ns: f64,
    /// The waiting that was not idle.
    lost_ns: u64,
    /// The largest of theirs.
    hold_p99_ns: Option<u64>,
}

impl ObjectTotals {
    pub(super) fn new(name: &str, report: &Report) -> Self {
        let mut all = Self::default();
        for row in &report.objects {
            if row.name != name {
                continue;
            }
            all.operations += row.operations as f64;
            if row.kind.is_lock() {
                *all.acquisitions.get_or_insert(0.0) += row.operations as f64;
            }
            all.waits += row.waits as f64;
            all.wait_ns += row.wait_ns as f64;
            let mut lost_ns = non_idle_wait_ns(row, report);
            if row.kind == ObjectKind::Join {
                lost_ns = (lost_ns as f64 * lost_share_of_joins(report)) as u64;
            }
            all.lost_ns = (all.lost_ns + lost_ns).min(report.lost_sync_ns());
            all.hold_p99_ns = all.hold_p99_ns.max(row.holds.map(|holds| holds.p99_ns));
        }
        all
    }
}

fn non_idle_wait_ns(object: &Object, report: &Report) -> u64 {
    let mut wait_ns = object.wait_ns;
    for class in &report.waits {
        if class.idle && class.kind == object.kind && class.object == object.name {
            wait_ns = wait_ns.saturating_sub(class.wait_ns);
        }
    }
    wait_ns
}

/// Idle time outside the idle wait classes is that of threads that only start and join others. The
/// report does not keep it by object, so every join is excused the same share.
fn lost_share_of_joins(report: &Report) -> f64 {
    let (mut excused_ns, mut joins_ns) = (report.idle_ns, 0);
    for class in &report.waits {
        excused_ns = excused_ns.saturating_sub(if class.idle { class.wait_ns } else { 0 });
    }
    for row in &report.objects {
        if row.kind == ObjectKind::Join {
            joins_ns += non_idle_wait_ns(row, report);
        }
    }
    joins_ns.saturating_sub(excused_ns) as f64 / joins_ns.max(1) as f64
}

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
