//! The places in the source that a report names.

use crate::Report;

/// A file and a line. The file is empty where it is not known.
pub(super) type Place<'a> = (&'a str, u32);

/// Those that a reader will want most come first, since there may not be room for all.
pub(super) fn of_report(report: &Report) -> Vec<Place<'_>> {
    let causes = report.waits.iter().flat_map(|class| &class.causes);
    let touches = report.conflicts.iter().flat_map(|row| row.by_at.iter().chain([&row.aborted_at]));
    let stalls = report.cache_lines.iter().flat_map(|line| &line.stalls);
    let accesses = stalls.flat_map(|stall| [&stall.stalled.location, &stall.by.location]);
    let users = report.data.iter().flat_map(|data| &data.code).map(|code| &code.location);
    let lines = report.lines.iter().map(|line| &line.location);

    macro_rules! places {
        ($($rows:expr),+) => {
            std::iter::empty()$(.chain($rows.map(|row| (row.file.as_str(), row.line))))+.collect()
        };
    }
    places!(
        report.findings.iter(),
        causes.filter_map(|cause| cause.function.as_ref()),
        touches,
        accesses.chain(users).chain(lines),
        report.data.iter(),
        report.transactions.iter(),
        report.objects.iter(),
        report.probes.iter()
    )
}
