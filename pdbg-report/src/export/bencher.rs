//! The Bencher Metric Format: a benchmark for the run, and one for each probe, object and transaction.

use std::collections::BTreeMap;
use std::io::{self, Write};

use crate::Report;
use crate::escape::escape;
use crate::json::Quoted;

/// Bencher refuses a name of more than 1,024 bytes.
const MAX_NAME_BYTES: usize = 1_000;

/// Writes one line of JSON. Times are nanoseconds, as Bencher's `latency` is.
pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let run = report.benchmark.as_ref().unwrap_or(&report.program);
    let mut benchmarks = BTreeMap::<String, String>::new();
    let mut add = |name: &str, measures: &[(&str, Option<f64>)]| {
        let measured = measures.iter().filter_map(|&(measure, value)| {
            Some(format!(
                r#""{measure}":{{"value":{:?}}}"#,
                value.filter(|value| value.is_finite())?
            ))
        });
        let mut name = escape(name);
        name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
        if name.is_empty() || benchmarks.contains_key(&name) {
            name += &format!(" ({})", benchmarks.len());
        }
        benchmarks.insert(name, measured.collect::<Vec<_>>().join(","));
    };
    let exact = |number: u64| Some(number as f64);

    add(
        run,
        &[
            ("latency", exact(report.wall_ns)),
            ("running-time", exact(report.time.running_ns())),
            ("waiting-time", exact(report.lost_sync_ns())),
            ("parallel-efficiency", report.efficiency.map(|efficiency| efficiency.parallel)),
            ("findings", exact(report.findings.len() as u64)),
        ],
    );
    for probe in &report.probes {
        let whole_ns = probe.total.total_ns() as f64 + probe.suspended_ns as f64;
        let measures = [
            ("latency", Some(whole_ns / probe.calls as f64)),
            ("p99-latency", probe.percentiles.map(|of| of.p99_ns as f64)),
            ("calls", exact(probe.calls)),
            ("allocations", probe.allocations.and_then(exact)),
        ];
        add(&format!("{run}: {}", probe.name), &measures);
    }
    for object in &report.objects {
        let measures =
            [("operations", exact(object.operations)), ("waiting-time", exact(object.wait_ns))];
        add(&format!("{run}: {} {}", object.kind.name(), object.name), &measures);
    }
    for row in &report.transactions {
        let measures = [("commits", exact(row.commits)), ("aborts", exact(row.aborts))];
        add(&format!("{run}: transaction {}", row.name), &measures);
    }
    let entries =
        benchmarks.iter().map(|(name, measures)| format!("{}:{{{measures}}}", Quoted(name)));
    writeln!(out, "{{{}}}", entries.collect::<Vec<_>>().join(","))
}
