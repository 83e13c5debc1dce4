//! The tables of transactions and of their conflicts.

use super::layout::Page;
use super::tables::row;
use crate::figures::{count, share, time};
use crate::paths::place;
use crate::{Conflict, Report, Transactions};

/// Writes at most `most` rows of each, and the lines of both parties if `with_lines`.
pub(super) fn write(report: &Report, most: usize, with_lines: bool, page: &mut Page) {
    let totals = |of: &Transactions| {
        let rate = share(of.aborts, of.commits + of.aborts);
        let figures = [count(of.commits), count(of.aborts), rate, count(of.unexplained)];
        row(0, &of.name, figures.into_iter().chain([time(of.lost_ns)]))
    };
    page.table(
        &["Transaction", "commits", "aborts", "rate", "unexplained", "lost"],
        report.transactions.iter().take(most).map(totals),
    );

    // The rest of a pair's keys may outweigh any one of them.
    let mut conflicts: Vec<_> = report.conflicts.iter().filter(|row| row.is_explained()).collect();
    conflicts.sort_by_key(|conflict| std::cmp::Reverse(conflict.aborts));
    let mut rows = Vec::new();
    for conflict in conflicts.iter().take(most) {
        let Conflict { aborted, by, resource, aborted_at, by_at, .. } = conflict;
        let key = conflict.key.map_or("other keys".to_owned(), |key| key.to_string());
        let figures = [key, count(conflict.aborts), time(conflict.lost_ns)];
        rows.push(row(0, format!("{aborted} aborted by {by} on {resource}"), figures));
        for (verb, access) in [("touched", Some(aborted_at)), ("written", by_at.as_ref())] {
            let access = access.filter(|_| with_lines);
            rows.extend(
                access.map(|at| row(2, format!("{verb} at {}", place(&at.file, at.line)), [])),
            );
        }
    }
    if with_lines && conflicts.len() > most {
        rows.push(row(0, format!("and {} more in the JSON", conflicts.len() - most), []));
    }
    page.table(&["Conflict", "key", "aborts", "lost"], rows);
}
