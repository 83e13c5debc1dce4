//! The report as text, for a terminal or a log.

#[cfg(feature = "gate")]
mod comparison;
mod full;
mod layout;
mod memory;
mod scaling;
mod summary;
mod tables;
mod transactions;

use std::io::{self, Write};

#[cfg(feature = "gate")]
pub use self::comparison::write_comparison;
use self::layout::Page;
pub use self::layout::escape;
use crate::Report;

/// How much of the report to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// One screen: the verdict, the findings, and the top probes and objects.
    Summary,
    /// That, and then every thread, call, probe, object and class of waits.
    Full,
}

/// Writes `report` in at most 100 columns, with terminal styles if `styled`.
pub fn write(report: &Report, detail: Detail, styled: bool, mut out: impl Write) -> io::Result<()> {
    let mut page = Page::new(styled);
    scaling::write(report, &mut page);
    summary::write(report, detail, &mut page);
    if report.recorded && detail == Detail::Full {
        full::write(report, &mut page);
    }
    out.write_all(page.into_text().as_bytes())
}
