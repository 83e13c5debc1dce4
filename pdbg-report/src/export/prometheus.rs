//! Prometheus's text format, for a collector that reads files, such as node_exporter's.

use std::io::{self, Write};

use crate::escape::escape;
use crate::interner::Interner;
use crate::{LatencyBucket, LatencyHistogram, Report, Time};

/// The most series of a transient gauge. A finding may be named after a thread, so a service that
/// keeps starting threads would otherwise grow without end.
const MAX_TRANSIENT_SERIES: usize = 10_000;
const HISTOGRAM: &str = "pdbg_request_duration_seconds";

/// The metrics of a run that goes on. From one update to the next, no counter falls and no series
/// vanishes.
#[derive(Default)]
pub struct Exposition {
    /// The label that comes before all others, with its comma, or nothing.
    process: String,
    families: Vec<Family>,
    histograms: Vec<Histogram>,
}

/// One metric, with a series for each set of labels.
struct Family {
    name: &'static str,
    help: &'static str,
    labels: Interner,
    /// By the number of their labels.
    values: Vec<f64>,
}

/// The latencies of one kind of request, which are counters.
struct Histogram {
    labels: String,
    latencies: LatencyHistogram,
}

/// Writes the run so far. A name that ends in `_total` is a counter, and any other a gauge.
pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut exposition = Exposition::new();
    exposition.update(report, None);
    exposition.write(out)
}

impl Exposition {
    /// One with no series yet.
    pub const fn new() -> Self {
        Self { process: String::new(), families: Vec::new(), histograms: Vec::new() }
    }

    /// That of a forked child, whose series need its `pid` to differ from its parent's.
    pub fn of_forked(pid: u32) -> Self {
        Self { process: format!("pid=\"{pid}\","), ..Self::new() }
    }

    /// Takes in a later report of the `whole` run. If there is one of a `window`, it has the gauges.
    pub fn update(&mut self, whole: &Report, window: Option<&Report>) {
        for family in self.families.iter_mut().filter(|family| !family.is_counter()) {
            let gone = if family.is_transient() { 0.0 } else { f64::NAN };
            family.values.fill(gone);
        }
        let (whole, window) = (Metrics::of(whole), window.map(Metrics::of));
        for new in whole.families.iter().filter(|it| it.is_counter() || window.is_none()) {
            self.family(new.name, new.help).update(new);
        }
        for new in window.iter().flat_map(|it| &it.families).filter(|it| !it.is_counter()) {
            self.family(new.name, new.help).update(new);
        }
        for new in whole.histograms {
            match self.histograms.iter_mut().find(|known| known.labels == new.labels) {
                Some(known) => known.update(&new.latencies),
                None => self.histograms.push(new),
            }
        }
    }

    /// Writes every series that there has been.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        for family @ Family { name, help, labels, values } in &self.families {
            let kind = if family.is_counter() { "counter" } else { "gauge" };
            writeln!(out, "# HELP pdbg_{name} {help}\n# TYPE pdbg_{name} {kind}")?;
            for &number in labels.sorted() {
                let (labels, value) = (&labels.strings()[number], values[number]);
                writeln!(out, "pdbg_{name}{{{}{labels}}} {value}", self.process)?;
            }
        }
        if !self.histograms.is_empty() {
            writeln!(out, "# HELP {HISTOGRAM} The latency of requests.")?;
            writeln!(out, "# TYPE {HISTOGRAM} histogram")?;
        }
        self.histograms.iter().try_for_each(|histogram| histogram.write(&self.process, out))
    }

    #[inline(never)]
    fn family(&mut self, name: &'static str, help: &'static str) -> &mut Family {
        let known = self.families.iter().position(|family| family.name == name);
        let index = known.unwrap_or(self.families.len());
        if known.is_none() {
            self.families.push(Family {
                name,
                help,
                labels: Interner::default(),
                values: Vec::new(),
            });
        }
        &mut self.families[index]
    }
}

impl Histogram {
    /// As with any counter, an estimate that has fallen leaves it as it was.
    fn update(&mut self, new: &LatencyHistogram) {
        let known = &mut self.latencies;
        (known.count, known.sum_ns) = (known.count.max(new.count), known.sum_ns.max(new.sum_ns));
        for (known, new) in known.buckets.iter_mut().zip(&new.buckets) {
            known.count = known.count.max(new.count);
        }
    }

    fn write(&self, process: &str, out: &mut dyn Write) -> io::Result<()> {
        let LatencyHistogram { count, sum_ns, buckets } = &self.latencies;
        let labels = format!("{process}{}", self.labels);
        for LatencyBucket { max_ns, count } in buckets {
            let bound = *max_ns as f64 / 1e9;
            writeln!(out, "{HISTOGRAM}_bucket{{{labels},le=\"{bound}\"}} {count}")?;
        }
        writeln!(out, "{HISTOGRAM}_bucket{{{labels},le=\"+Inf\"}} {count}")?;
        writeln!(out, "{HISTOGRAM}_sum{{{labels}}} {}", *sum_ns as f64 / 1e9)?;
        writeln!(out, "{HISTOGRAM}_count{{{labels}}} {count}")
    }
}

impl Family {
    fn is_counter(&self) -> bool {
        self.name.ends_with("_total")
    }

    /// Whether its series come and go with the report's rows, even in the whole run's. One whose row
    /// has gone is zero, while any other gauge is then unknown.
    fn is_transient(&self) -> bool {
        matches!(self.name, "finding_lost_seconds" | "wait_cause_seconds" | "request_tail_seconds")
    }

    /// The value of the series with these labels, which starts at zero.
    #[inline(never)]
    fn series(&mut self, labels: &str) -> &mut f64 {
        let number = self.labels.intern(labels);
        if number == self.values.len() {
            self.values.push(0.0);
        }
        &mut self.values[number]
    }

    fn update(&mut self, new: &Self) {
        // A first report keeps all its series.
        let is_limited = self.is_transient() && !self.values.is_empty();
        for &number in new.labels.sorted() {
            let (labels, value) = (&new.labels.strings()[number], new.values[number]);
            let is_full = is_limited && self.values.len() >= MAX_TRANSIENT_SERIES;
            if !is_full || self.labels.contains(labels) {
                // A later estimate may move time elsewhere, and Prometheus takes any fall for a
                // restart. So a counter stands still until the estimate has caught up.
                let series = self.series(labels);
                *series = if new.is_counter() { series.max(value) } else { value };
            }
        }
    }
}

/// Gathers the metrics of one report. Series that have the same labels are summed, since the format
/// allows no two.
struct Metrics<'a> {
    report: &'a Report,
    /// The labels of the series that are added next.
    labels: String,
    exposition: Exposition,
}

impl Metrics<'_> {
    fn of(report: &Report) -> Exposition {
        let mut metrics = Metrics { report, labels: String::new(), exposition: Exposition::new() };
        metrics.add_run();
        metrics.add_account();
        metrics.add_probes();
        metrics.add_requests();
        metrics.add_waits();
        metrics.add_transactions();
        metrics.exposition
    }

    #[inline(never)]
    fn labels(&mut self, labels: &[(&str, &str)]) -> &mut Self {
        self.labels.clear();
        push_label(&mut self.labels, "program", &self.report.program);
        for (name, value) in labels {
            self.labels.push(',');
            push_label(&mut self.labels, name, value);
        }
        self
    }

    #[inline(never)]
    fn add(&mut self, name: &'static str, help: &'static str, value: f64) {
        *self.exposition.family(name, help).series(&self.labels) += value;
    }

    fn count(&mut self, name: &'static str, help: &'static str, count: u64) {
        self.add(name, help, count as f64);
    }

    fn seconds(&mut self, name: &'static str, help: &'static str, nanos: u64) {
        self.add(name, help, nanos as f64 / 1e9);
    }

    fn add_run(&mut self) {
        let Report { wall_ns, cores, time, idle_ns, efficiency, findings, overhead, .. } =
            self.report;
        self.labels(&[]).seconds("wall_seconds_total", "The length of the run.", *wall_ns);
        self.add("cores", "The cores available to it.", f64::from(*cores));
        for &(state, nanos) in &states(time) {
            self.labels(&[("state", state)]);
            self.seconds("thread_seconds_total", "The time of all threads.", nanos);
        }
        self.labels(&[]).seconds(
            "idle_seconds",
            "The part of sync time that is no loss.",
            *idle_ns,
        );
        if let Some(stalled) = time.memory_ns {
            self.seconds("memory_stall_seconds", "The estimated stalls in running time.", stalled);
        }
        if let Some(of) = efficiency {
            self.add("parallel_efficiency_ratio", "How well threads were used.", of.parallel);
        }
        self.add("findings", "How many findings there are.", findings.len() as f64);
        for found in findings {
            let kind = found.kind.name();
            self.labels(&[("kind", kind), ("probe", &found.probe), ("subject", &found.subject)]);
            self.seconds("finding_lost_seconds", "The wall time to gain.", found.lost_ns);
        }
        self.labels(&[]);
        self.seconds("overhead_seconds", "The estimated CPU time of pdbg.", overhead.estimated_ns);
        self.count("lost_events_total", "Events that a full ring dropped.", overhead.lost_events);
    }

    fn add_account(&mut self) {
        for row in &self.report.capacity {
            self.labels(&[("use", row.usage.name())]);
            self.seconds("core_seconds_total", "What the cores did.", row.ns);
            self.seconds(
                "core_lost_seconds_total",
                "The part of that which was lost.",
                row.lost_ns,
            );
        }
    }

    fn add_probes(&mut self) {
        for probe in &self.report.probes {
            let (name, total) = (("probe", probe.name.as_str()), probe.total.total_ns());
            self.labels(&[name]).count("probe_calls_total", "Calls of a probe.", probe.calls);
            self.seconds(
                "probe_seconds_total",
                "Its time with that of the probes inside it.",
                total,
            );
            for &(state, nanos) in &states(&probe.own) {
                self.labels(&[name, ("state", state)]);
                self.seconds("probe_self_seconds_total", "Its own time.", nanos);
            }
            self.labels(&[name]);
            if probe.polls.is_some() {
                self.seconds(
                    "probe_suspended_seconds_total",
                    "Its time between polls.",
                    probe.suspended_ns,
                );
            }
            if let Some(count) = probe.allocations {
                self.count("probe_allocations_total", "Its allocations.", count);
            }
            if let Some(of) = &probe.percentiles {
                self.seconds("probe_p99_seconds", "The 99th percentile of its calls.", of.p99_ns);
            }
        }
    }

    fn add_requests(&mut self) {
        for request in &self.report.requests {
            let name = ("request", request.name.as_str());
            self.labels(&[name]).count("requests_total", "Requests.", request.count);
            if let Some(of) = request.percentiles {
                self.seconds("request_p50_seconds", "Their median latency.", of.p50_ns);
                self.seconds("request_p99_seconds", "The 99th percentile of that.", of.p99_ns);
            }
            if let Some(latencies) = request.histogram.clone() {
                let labels = self.labels.clone();
                self.exposition.histograms.push(Histogram { labels, latencies });
            }
            for term in &request.tail {
                self.labels(&[name, ("cause", &term.probe)]);
                self.seconds("request_tail_seconds", "What the slowest 1% had more of.", term.ns);
            }
        }
    }

    fn add_waits(&mut self) {
        for object in &self.report.objects {
            self.labels(&[("object", &object.name), ("kind", object.kind.name())]);
            self.count("object_operations_total", "Operations on an object.", object.operations);
            self.count("object_waits_total", "Those that had to wait.", object.waits);
            self.seconds("object_wait_seconds_total", "How long they waited.", object.wait_ns);
        }
        for class in &self.report.waits {
            for cause in if class.idle { &[][..] } else { &class.causes } {
                self.labels(&[("object", &class.object), ("cause", &cause.probe)]);
                self.seconds(
                    "wait_cause_seconds",
                    "Waiting that a probe is charged with.",
                    cause.ns,
                );
            }
        }
    }

    fn add_transactions(&mut self) {
        for row in &self.report.transactions {
            self.labels(&[("transaction", &row.name)]);
            self.count("transaction_commits_total", "Commits.", row.commits);
            self.count("transaction_aborts_total", "Aborts.", row.aborts);
            self.seconds("transaction_lost_seconds_total", "The time of the aborts.", row.lost_ns);
        }
        // Without the keys, of which each would be a series.
        for row in &self.report.conflicts {
            if row.is_explained() {
                self.labels(&[
                    ("aborted", &row.aborted),
                    ("by", &row.by),
                    ("resource", &row.resource),
                ]);
                self.count("conflict_aborts_total", "Aborts whose winner is known.", row.aborts);
            }
        }
    }
}

#[inline(never)]
fn push_label(labels: &mut String, name: &str, value: &str) {
    append!(*labels, "{name}=");
    let mut lead = "\"";
    for line in value.split('\n') {
        append!(*labels, "{lead}{}", escape(line).replace('\\', r"\\").replace('"', "\\\""));
        lead = r"\n";
    }
    labels.push('"');
}

/// Compute and memory are one state: a new estimate may move time from one to the other.
fn states(time: &Time) -> [(&'static str, u64); 4] {
    [
        ("running", time.running_ns()),
        ("sync", time.sync_ns),
        ("blocked", time.blocked_ns),
        ("preempted", time.preempted_ns),
    ]
}
