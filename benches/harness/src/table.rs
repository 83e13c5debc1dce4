//! Markdown tables, and the figures and verdicts that go in them.

use std::fmt;
use std::process::ExitCode;

/// A table of `N` columns, padded so that it also reads well in a terminal. With no rows it prints
/// nothing.
pub struct Table<const N: usize> {
    header: [String; N],
    rows: Vec<[String; N]>,
}

impl<const N: usize> Table<N> {
    /// A table with no rows.
    pub fn new(header: [&str; N]) -> Self {
        Self { header: header.map(str::to_owned), rows: Vec::new() }
    }

    /// Adds a row.
    pub fn row(&mut self, cells: [&str; N]) {
        self.rows.push(cells.map(str::to_owned));
    }
}

impl<const N: usize> fmt::Display for Table<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.rows.is_empty() {
            return Ok(());
        }
        let widths: [usize; N] = std::array::from_fn(|column| {
            let cells = self.rows.iter().chain([&self.header]).map(|row| &row[column]);
            cells.map(|cell| cell.chars().count()).fold(3, usize::max)
        });
        let rule = widths.map(|width| "-".repeat(width));
        writeln!(f)?;
        for row in [&self.header, &rule].into_iter().chain(&self.rows) {
            for (cell, width) in row.iter().zip(widths) {
                write!(f, "| {cell:width$} ")?;
            }
            writeln!(f, "|")?;
        }
        Ok(())
    }
}

/// Remembers whether any target was missed.
#[derive(Default)]
pub struct Verdicts {
    missed: bool,
}

impl Verdicts {
    /// The word for a target's cell.
    pub fn judge(&mut self, met: bool) -> &'static str {
        self.missed |= !met;
        if met { "met" } else { "missed" }
    }

    /// Success if no target was missed.
    pub fn exit_code(&self) -> ExitCode {
        if self.missed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
    }
}

/// The median of `values`, unless there are none.
pub fn median(values: &[f64]) -> Option<f64> {
    quantile(values, 0.5)
}

/// The value that lies `share` of the way through the sorted `values`, unless there are none.
pub fn quantile(values: &[f64], share: f64) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let rank = sorted.len().checked_sub(1)? as f64 * share;
    let (below, above) = (sorted[rank.floor() as usize], sorted[rank.ceil() as usize]);
    Some(below + (above - below) * rank.fract())
}

/// `number` with commas between its thousands.
pub fn grouped(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}
