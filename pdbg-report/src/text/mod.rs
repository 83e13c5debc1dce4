//! The report as text, for a terminal or a log.

#[cfg(feature = "gate")]
mod comparison;
mod full;
mod layout;
pub mod markdown;
mod memory;
mod scaling;
mod summary;
mod tables;
mod transactions;

use std::io::{self, Write};

#[cfg(feature = "gate")]
pub use self::comparison::write_comparison;
#[cfg(feature = "gate")]
pub(crate) use self::comparison::{account, headline};
use self::layout::Page;
pub use self::layout::escape;
pub(crate) use self::summary::{gain, no_findings};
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
    out.write_all(fill(Page::new(styled), report, detail).as_bytes())
}

fn fill(mut page: Page, report: &Report, detail: Detail) -> String {
    scaling::write(report, &mut page);
    summary::write(report, detail, &mut page);
    if report.recorded && detail == Detail::Full {
        full::write(report, &mut page);
    }
    page.into_text()
}
