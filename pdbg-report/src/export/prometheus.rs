//! Prometheus's text format, for a collector that reads files, such as node_exporter's.

use std::collections::BTreeMap;
use std::io::{self, Write};

use crate::text::escape;
use crate::{Report, Time};

/// The gauges whose series come and go with the report's rows. One whose row has gone is zero.
const TRANSIENT: [&str; 2] = ["finding_lost_seconds", "wait_cause_seconds"];
/// Such a gauge takes no new series beyond so many. A finding may be named after a thread, so a
/// service that keeps starting threads would otherwise grow without end.
const MOST_TRANSIENT: usize = 10_000;

/// One metric. Series that have the same labels are summed, since the format allows no two.
struct Family {
    name: &'static str,
    help: &'static str,
    series: BTreeMap<String, f64>,
}

/// The metrics of one report.
struct Metrics {
    program: String,
    families: Vec<Family>,
}

type Labels<'a> = &'a [(&'a str, &'a str)];

/// The metrics of a run that goes on. From one update to the next, no counter falls and no series
/// vanishes.
#[derive(Default)]
pub struct Exposition {
    families: Vec<Family>,
}

/// Writes the run so far. A name that ends in `_total` is a counter, and any other a gauge.
pub fn write(report: &Report, out: impl Write) -> io::Result<()> {
    let mut exposition = Exposition::new();
    exposition.update(report);
    exposition.write(out)
}

impl Exposition {
    /// One with no series yet.
    pub const fn new() -> Self {
        Self { families: Vec::new() }
    }

    /// Takes in a later report of the same run.
    pub fn update(&mut self, report: &Report) {
        let mut metrics = Metrics { program: value(&report.program), families: Vec::new() };
        metrics.of_run(report);
        metrics.of_probes(report);
        metrics.of_waits(report);
        metrics.of_transactions(report);
        for family in self.families.iter_mut().filter(|family| TRANSIENT.contains(&family.name)) {
            family.series.values_mut().for_each(|number| *number = 0.0);
        }
        for new in metrics.families {
            match self.families.iter_mut().find(|family| family.name == new.name) {
                Some(family) => family.update(new),
                None => self.families.push(new),
            }
        }
    }

    /// Writes every series that there has been.
    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        for family @ Family { name, help, series } in &self.families {
            let kind = if family.is_counter() { "counter" } else { "gauge" };
            writeln!(out, "# HELP pdbg_{name} {help}\n# TYPE pdbg_{name} {kind}")?;
            for (labels, number) in series {
                writeln!(out, "pdbg_{name}{{{labels}}} {number}")?;
            }
        }
        Ok(())
    }
}

impl Family {
    fn is_counter(&self) -> bool {
        self.name.ends_with("_total")
    }

    fn update(&mut self, new: Self) {
        let (is_counter, is_transient) = (self.is_counter(), TRANSIENT.contains(&self.name));
        for (labels, number) in new.series {
            let is_full = is_transient && self.series.len() >= MOST_TRANSIENT;
            match self.series.get_mut(&labels) {
                // A later estimate may move time elsewhere, and Prometheus takes any fall for a
                // restart. So the counter stands still until the estimate has caught up.
                Some(old) if is_counter => *old = old.max(number),
                Some(old) => *old = number,
                None if is_full => {}
                None => _ = self.series.insert(labels, number),
            }
        }
    }
}

fn value(text: &str) -> String {
    let lines = text.split('\n').map(|line| escape(line).replace('\\', r"\\").replace('"', "\\\""));
    lines.collect::<Vec<_>>().join(r"\n")
}

fn seconds(nanos: u64) -> f64 {
    nanos as f64 / 1e9
}

/// Compute and memory are one state: a new estimate may move time from one to the other.
fn states(time: &Time) -> [(&'static str, f64); 4] {
    let parts = [
        ("running", time.running_ns()),
        ("sync", time.sync_ns),
        ("blocked", time.blocked_ns),
        ("preempted", time.preempted_ns),
    ];
    parts.map(|(state, nanos)| (state, seconds(nanos)))
}

impl Metrics {
    fn add(&mut self, name: &'static str, help: &'static str, labels: Labels<'_>, number: f64) {
        let known = self.families.iter().position(|family| family.name == name);
        let index = known.unwrap_or_else(|| {
            self.families.push(Family { name, help, series: BTreeMap::new() });
            self.families.len() - 1
        });
        let mut series = format!("program=\"{}\"", self.program);
        series.extend(labels.iter().map(|(label, text)| format!(",{label}=\"{}\"", value(text))));
        *self.families[index].series.entry(series).or_default() += number;
    }

    fn of_run(&mut self, report: &Report) {
        self.add("wall_seconds_total", "The length of the run.", &[], seconds(report.wall_ns));
        self.add("cores", "The cores available to it.", &[], report.cores.into());
        for (state, time) in states(&report.time) {
            self.add("thread_seconds_total", "The time of all threads.", &[("state", state)], time);
        }
        self.add(
            "idle_seconds",
            "The part of sync time that is no loss.",
            &[],
            seconds(report.idle_ns),
        );
        if let Some(stalled) = report.time.memory_ns {
            self.add(
                "memory_stall_seconds",
                "The estimated stalls in running time.",
                &[],
                seconds(stalled),
            );
        }
        if let Some(efficiency) = report.efficiency {
            self.add(
                "parallel_efficiency_ratio",
                "How well threads were used.",
                &[],
                efficiency.parallel,
            );
        }
        self.add("findings", "How many findings there are.", &[], report.findings.len() as f64);
        for found in &report.findings {
            let labels =
                [("kind", found.kind.name()), ("probe", &found.probe), ("subject", &found.subject)];
            self.add(
                "finding_lost_seconds",
                "The wall time to gain.",
                &labels,
                seconds(found.lost_ns),
            );
        }
        let overhead = report.overhead.clone();
        self.add(
            "overhead_seconds",
            "The estimated CPU time of pdbg.",
            &[],
            seconds(overhead.estimated_ns),
        );
        self.add(
            "lost_events_total",
            "Events that a full ring dropped.",
            &[],
            overhead.lost_events as f64,
        );
    }

    fn of_probes(&mut self, report: &Report) {
        for probe in &report.probes {
            let name = ("probe", probe.name.as_str());
            self.add("probe_calls_total", "Calls of a probe.", &[name], probe.calls as f64);
            let total = seconds(probe.total.total_ns());
            self.add(
                "probe_seconds_total",
                "Its time with that of the probes inside it.",
                &[name],
                total,
            );
            for (state, time) in states(&probe.own) {
                self.add(
                    "probe_self_seconds_total",
                    "Its own time.",
                    &[name, ("state", state)],
                    time,
                );
            }
            if let Some(count) = probe.allocations {
                self.add("probe_allocations_total", "Its allocations.", &[name], count as f64);
            }
            if let Some(of) = probe.percentiles {
                self.add(
                    "probe_p99_seconds",
                    "The 99th percentile of its calls.",
                    &[name],
                    seconds(of.p99_ns),
                );
            }
        }
    }

    fn of_waits(&mut self, report: &Report) {
        for object in &report.objects {
            let labels = &[("object", object.name.as_str()), ("kind", object.kind.name())];
            self.add(
                "object_operations_total",
                "Operations on an object.",
                labels,
                object.operations as f64,
            );
            self.add("object_waits_total", "Those that had to wait.", labels, object.waits as f64);
            self.add(
                "object_wait_seconds_total",
                "How long they waited.",
                labels,
                seconds(object.wait_ns),
            );
        }
        for class in report.waits.iter().filter(|class| !class.idle) {
            for cause in &class.causes {
                let labels = &[("object", class.object.as_str()), ("cause", &cause.probe)];
                self.add(
                    "wait_cause_seconds",
                    "Waiting that a probe is charged with.",
                    labels,
                    seconds(cause.ns),
                );
            }
        }
    }

    fn of_transactions(&mut self, report: &Report) {
        for row in &report.transactions {
            let labels = &[("transaction", row.name.as_str())];
            self.add("transaction_commits_total", "Commits.", labels, row.commits as f64);
            self.add("transaction_aborts_total", "Aborts.", labels, row.aborts as f64);
            self.add(
                "transaction_lost_seconds_total",
                "The time of the aborts.",
                labels,
                seconds(row.lost_ns),
            );
        }
        // Without the keys, of which each would be a series.
        for row in report.conflicts.iter().filter(|row| row.is_explained()) {
            let labels =
                &[("aborted", row.aborted.as_str()), ("by", &row.by), ("resource", &row.resource)];
            self.add(
                "conflict_aborts_total",
                "Aborts whose winner is known.",
                labels,
                row.aborts as f64,
            );
        }
    }
}
