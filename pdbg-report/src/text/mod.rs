//! The report as text, for a terminal, a log or a job's summary.
//!
//! The report's sections fill a [`Document`], which `terminal` or `markdown` then lays out.

mod account;
mod document;
mod full;
mod functions;
#[cfg(feature = "all-formats")]
pub mod markdown;
mod memory;
mod requests;
mod scaling;
mod summary;
mod tables;
pub mod terminal;
mod transactions;
mod waiting;

use std::io::{self, Write};

pub use self::document::{Document, Emphasis};
pub(crate) use self::{account::meaning, summary::gain};
pub use self::{
    account::no_findings,
    requests::{described as describe_latency, summary as summarize_request},
    summary::{headline, title},
};
use crate::Report;
pub use crate::escape::escape;

/// How much of the report to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// One screen: the verdict, the findings, and the top functions, probes and objects.
    Summary,
    /// That, and then every thread, call, function, probe, object and class of waits.
    Full,
}

/// Writes `report` in at most 100 columns, with terminal styles if `styled`.
pub fn write(report: &Report, detail: Detail, styled: bool, out: &mut dyn Write) -> io::Result<()> {
    terminal::write(&document(report, detail), styled, out)
}

fn document(report: &Report, detail: Detail) -> Document {
    let mut document = Document::default();
    scaling::write(report, &mut document);
    summary::write(report, detail, &mut document);
    if report.recorded && detail == Detail::Full {
        full::write(report, &mut document);
    }
    document
}
