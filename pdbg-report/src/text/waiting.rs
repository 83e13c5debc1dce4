//! Who is still waiting, where, and since when.

use super::document::Document;
use super::document::Emphasis::Plain;
use crate::ranking::MIN_HANG_NS;
use crate::rows::first;
use crate::{Report, Waiting};

/// The rows that the first screen has room for.
const MAX_SUMMARY_ROWS: usize = 5;

/// The long waits, if any looks like a hang: one that is neither idle nor a join, or those of every
/// thread.
pub(super) fn summary(report: &Report, out: &mut Document) {
    let threads: u64 = report.threads.iter().map(|row| row.count).sum();
    let (mut rows, mut stuck, mut has_hang) = (Vec::new(), 0, false);
    for row in report.waiting.iter().filter(|row| row.waited_ns >= MIN_HANG_NS) {
        has_hang |= !row.idle && !row.joining;
        stuck += if row.tasks { 0 } else { row.count };
        rows.push(row);
    }
    if has_hang || (stuck >= threads && !rows.is_empty()) {
        write_rows(&rows, MAX_SUMMARY_ROWS, out);
    }
}

pub(super) fn write(report: &Report, out: &mut Document) {
    if !report.waiting.is_empty() {
        out.blank();
        write_rows(&Vec::from_iter(&report.waiting), usize::MAX, out);
    }
}

fn write_rows(rows: &[&Waiting], most: usize, out: &mut Document) {
    out.paragraph(Plain, "", "Still waiting:");
    for row in first(rows, most) {
        let idle = if row.idle { " (idle)" } else { "" };
        out.paragraph(Plain, "   - ", format_args!("{row}{idle}."));
    }
    if rows.len() > most {
        out.paragraph(Plain, "   - ", format_args!("{} more.", rows.len() - most));
    }
    out.blank();
}
