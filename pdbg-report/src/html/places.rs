//! The places in the source that a report's page names.

use super::trim::{MAX_PROBES, MAX_ROWS};
use crate::rows::first;
use crate::{Origin, Report};

/// A file and a line. The file is empty where it is not known.
pub type Place<'a> = (&'a str, u32);

/// Those that a reader will want most come first, since there may not be room for all.
pub(super) fn of_report(report: &Report) -> Vec<Place<'_>> {
    let mut places = Vec::new();
    macro_rules! add {
        ($row:expr) => {
            places.push(($row.file.as_str(), $row.line))
        };
    }
    for finding in first(&report.findings, MAX_ROWS) {
        add!(finding);
        for frame in &finding.stack {
            add!(frame);
        }
    }
    for request in first(&report.requests, MAX_ROWS) {
        for term in request.tail.iter().chain(&request.typical) {
            add!(term);
        }
    }
    for wait in first(&report.task_waits, MAX_ROWS) {
        add!(wait);
    }
    for wait in first(&report.waiting, MAX_ROWS) {
        add!(wait);
    }
    for row in &report.capacity {
        for cause in &row.causes {
            add!(cause);
        }
    }
    for class in first(&report.waits, MAX_ROWS) {
        for cause in &class.causes {
            if let Some(function) = &cause.function {
                add!(function);
            }
        }
    }
    for conflict in first(&report.conflicts, MAX_ROWS) {
        if let Some(write) = &conflict.by_at {
            add!(write);
        }
        add!(conflict.aborted_at);
    }
    for line in first(&report.cache_lines, MAX_ROWS) {
        for stall in &line.stalls {
            add!(stall.stalled.location);
            add!(stall.by.location);
        }
    }
    for data in first(&report.data, MAX_ROWS) {
        for code in &data.code {
            add!(code.location);
        }
    }
    for line in first(&report.lines, MAX_ROWS) {
        add!(line.location);
    }
    for data in first(&report.data, MAX_ROWS) {
        add!(data);
    }
    for transactions in first(&report.transactions, MAX_ROWS) {
        add!(transactions);
    }
    for object in first(&report.objects, MAX_ROWS) {
        add!(object);
    }
    for probe in first(&report.probes, MAX_PROBES) {
        add!(probe);
    }
    for function in first(&report.functions, MAX_ROWS) {
        if function.origin == Origin::User {
            add!(function);
        }
    }
    places
}
