//! The keys of a budget, and the figure that each one limits.

use std::collections::HashMap;

use crate::ENOUGH_SAMPLES;
use crate::{FindingKind, Object, ObjectKind, Percentiles, Probe, Report, Time};

/// How a limit is written, and its figure shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    Count,
    /// A count over another.
    Rate,
    Nanos,
    Share,
}

/// A figure, or why it was not measured. Counts are exact up to 2^53.
pub(super) type Figure = Result<f64, String>;

/// A limit that can be set on a `T`.
pub(super) struct Key<T> {
    /// `max_` or `min_`, and the figure's name.
    pub(super) name: &'static str,
    pub(super) unit: Unit,
    pub(super) figure: fn(&T, &Report) -> Figure,
}

impl<T> Key<T> {
    const fn new(name: &'static str, unit: Unit, figure: fn(&T, &Report) -> Figure) -> Self {
        Self { name, unit, figure }
    }

    pub(super) fn is_floor(&self) -> bool {
        self.name.starts_with("min_")
    }

    pub(super) fn figure_name(&self) -> &'static str {
        &self.name["max_".len()..]
    }
}

const UNTRACED: &str = "waits were not traced, as under PDBG=passive";
const NO_ALLOCATOR: &str = "pdbg::Allocator is not the program's #[global_allocator]";

pub(super) const RUN: &[Key<()>] = &[
    Key::new("max_wall", Unit::Nanos, |(), run| Ok(run.wall_ns as f64)),
    Key::new("max_sync_share", Unit::Share, |(), run| busy_share(run.lost_sync_ns(), run)),
    Key::new("max_memory_share", Unit::Share, |(), run| {
        busy_share(stalls(&run.time, run.memory.samples, run)?, run)
    }),
    Key::new("min_parallel_efficiency", Unit::Share, |(), run| {
        Ok(run.efficiency.ok_or(UNTRACED)?.parallel)
    }),
    Key::new("min_load_balance", Unit::Share, |(), run| {
        Ok(run.efficiency.ok_or(UNTRACED)?.load_balance)
    }),
];

pub(super) const PROBE: &[Key<Probe>] = &[
    Key::new("max_calls", Unit::Count, |probe, _| Ok(probe.calls as f64)),
    Key::new("min_calls", Unit::Count, |probe, _| Ok(probe.calls as f64)),
    Key::new("max_iterations", Unit::Count, |probe, _| {
        Ok(probe.iterations.ok_or("the probe is not on a loop")? as f64)
    }),
    Key::new("max_allocations", Unit::Count, |probe, _| {
        Ok(probe.allocations.ok_or(NO_ALLOCATOR)? as f64)
    }),
    Key::new("max_allocations_per_call", Unit::Rate, |probe, _| {
        Ok(probe.allocations.ok_or(NO_ALLOCATOR)? as f64 / probe.calls.max(1) as f64)
    }),
    Key::new("max_allocated_bytes", Unit::Count, |probe, _| {
        Ok(probe.allocated_bytes.ok_or(NO_ALLOCATOR)? as f64)
    }),
    Key::new("max_total", Unit::Nanos, |probe, _| Ok(reliable(probe)?.total.total_ns() as f64)),
    Key::new("max_self", Unit::Nanos, |probe, _| Ok(reliable(probe)?.own.total_ns() as f64)),
    Key::new("max_p50", Unit::Nanos, |probe, _| Ok(lengths(probe)?.p50_ns as f64)),
    Key::new("max_p90", Unit::Nanos, |probe, _| Ok(lengths(probe)?.p90_ns as f64)),
    Key::new("max_p99", Unit::Nanos, |probe, _| Ok(lengths(probe)?.p99_ns as f64)),
    Key::new("max_memory_share", Unit::Share, |probe, run| {
        let stalled = stalls(&reliable(probe)?.total, probe.samples, run)?;
        Ok(stalled as f64 / probe.total.total_ns().max(1) as f64)
    }),
];

pub(super) const OBJECT: &[Key<Namesakes>] = &[
    Key::new("max_operations", Unit::Count, |all, _| Ok(all.sum(|row| row.operations))),
    Key::new("max_acquisitions", Unit::Count, |all, _| {
        if !all.rows.iter().any(|row| row.kind.is_lock()) {
            return Err("the object is not a lock. Use max_operations".to_owned());
        }
        Ok(all.sum(|row| if row.kind.is_lock() { row.operations } else { 0 }))
    }),
    Key::new("max_waits", Unit::Count, |all, _| Ok(all.sum(|row| row.waits))),
    Key::new("max_wait", Unit::Nanos, |all, _| Ok(all.sum(|row| row.wait_ns))),
    Key::new("max_wait_share", Unit::Share, |all, run| busy_share(all.lost_ns, run)),
    Key::new("max_hold_p99", Unit::Nanos, |all, _| {
        let longest = all.rows.iter().filter_map(|row| Some(row.holds?.p99_ns)).max();
        Ok(longest.ok_or("no hold of the object was timed")? as f64)
    }),
];

/// The objects that have one name. They may be of several kinds, and count together.
#[derive(Default)]
pub(super) struct Namesakes {
    pub(super) rows: Vec<Object>,
    /// Their waiting that was not idle.
    lost_ns: u64,
}

impl Namesakes {
    pub(super) fn by_name(report: &Report) -> HashMap<&str, Self> {
        let mut idle = HashMap::<(&str, ObjectKind), u64>::new();
        for class in report.waits.iter().filter(|class| class.idle) {
            *idle.entry((&class.object, class.kind)).or_default() += class.wait_ns;
        }
        let awake = |row: &Object| {
            row.wait_ns.saturating_sub(*idle.get(&(&row.name, row.kind)).unwrap_or(&0))
        };
        // The rest of the idle time is that of threads that only start and join others. It is not
        // kept by object, so each join gets its share.
        let coordinating = report.idle_ns.saturating_sub(idle.values().sum());
        let joins: u64 =
            report.objects.iter().filter(|row| row.kind == ObjectKind::Join).map(awake).sum();
        let lost_in_joins = joins.saturating_sub(coordinating) as f64 / joins.max(1) as f64;

        let mut by_name = HashMap::<&str, Self>::new();
        for row in &report.objects {
            let all = by_name.entry(&row.name).or_default();
            let lost = if row.kind == ObjectKind::Join {
                (awake(row) as f64 * lost_in_joins) as u64
            } else {
                awake(row)
            };
            all.lost_ns = (all.lost_ns + lost).min(report.lost_sync_ns());
            all.rows.push(row.clone());
        }
        by_name
    }

    fn sum(&self, figure: impl Fn(&Object) -> u64) -> f64 {
        self.rows.iter().map(|row| figure(row) as f64).sum()
    }
}

/// Why `report` could not have a finding of this kind, if it could not.
pub(super) fn why_unseen(kind: FindingKind, report: &Report) -> Option<String> {
    match kind {
        FindingKind::ExtraWork if report.scaling.is_empty() => {
            Some("only a report saved by `cargo pdbg scale --output` can show it".to_owned())
        }
        _ if report.efficiency.is_none() => Some(UNTRACED.to_owned()),
        FindingKind::FalseSharing | FindingKind::TrueSharing | FindingKind::MemoryBound => {
            report.memory.unavailable.clone()
        }
        _ => None,
    }
}

/// `part` of the threads' time, less the idle time that only tracing can tell apart.
fn busy_share(part: u64, report: &Report) -> Figure {
    report.efficiency.ok_or(UNTRACED)?;
    Ok(part as f64 / report.busy_ns().max(1) as f64)
}

fn stalls(time: &Time, samples: u64, report: &Report) -> Result<u64, String> {
    match (&report.memory.unavailable, time.memory_ns) {
        (Some(why), _) => Err(why.clone()),
        (None, Some(stalled)) if samples >= ENOUGH_SAMPLES => Ok(stalled),
        _ => Err(format!("it has {samples} samples, and needs {ENOUGH_SAMPLES}")),
    }
}

fn reliable(probe: &Probe) -> Result<&Probe, &'static str> {
    (!probe.unreliable).then_some(probe).ok_or("the probe's times are marked unreliable")
}

fn lengths(probe: &Probe) -> Result<Percentiles, &'static str> {
    reliable(probe)?.percentiles.ok_or("no call of the probe was timed")
}
