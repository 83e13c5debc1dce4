//! The same pages as GitHub's Markdown. Users' text passes through here, and stays text.

use std::io::{self, Write};

use super::Detail;
use super::layout::{PLAIN, Page, Row, STRONG, escape};
use crate::{Outcome, Report};

/// A job's summary may have 1 MiB. This leaves room for a job to add a little of its own.
const MOST_BYTES: usize = 1_000_000;
const LONGEST_TEXT: usize = 2_000;
const CUT: &str = "\n\nThe rest is left out, to fit a job's summary.\n";

/// Writes the first screen of `report`.
pub fn write(report: &Report, mut out: impl Write) -> io::Result<()> {
    out.write_all(super::fill(Page::markdown(), report, Detail::Summary).as_bytes())
}

/// Writes `comparison`.
#[cfg(feature = "gate")]
pub fn write_comparison(
    comparison: &crate::gate::Comparison,
    mut out: impl Write,
) -> io::Result<()> {
    out.write_all(super::comparison::fill(Page::markdown(), comparison).as_bytes())
}

/// Writes a budget's `verdict`, and then each of its limits.
pub fn write_outcomes(verdict: &str, outcomes: &[Outcome], mut out: impl Write) -> io::Result<()> {
    let mut page = Page::markdown();
    page.paragraph(STRONG, "", verdict);
    for outcome in outcomes {
        page.paragraph(if outcome.met { PLAIN } else { STRONG }, "", &outcome.to_string());
    }
    out.write_all(page.into_text().as_bytes())
}

/// Text that no reader takes for markup, or a job's log for a command.
fn literal(text: &str) -> String {
    let text = escape(text);
    let text = text.trim();
    let (text, rest) = text.split_at(text.floor_char_boundary(LONGEST_TEXT));
    // Where a list, a quotation or the like would have its sign.
    let sign = text.find(|character: char| !character.is_ascii_digit());
    let mut literal = String::new();
    for (at, character) in text.char_indices() {
        let leads = Some(at) == sign && if at == 0 { "-+=:" } else { ".)" }.contains(character);
        let is_decimal = at > 0 && text[at + character.len_utf8()..].starts_with(char::is_numeric);
        if (leads && !is_decimal) || r"\`*_[]<>|&~#$".contains(character) {
            literal.push('\\');
        }
        literal.push(character);
    }
    literal + if rest.is_empty() { "" } else { "…" }
}

pub(super) fn paragraph(is_strong: bool, text: &str) -> String {
    let stars = if is_strong { "**" } else { "" };
    format!("{stars}{}{stars}\n\n", literal(text))
}

/// The first row is the headings.
pub(super) fn table(rows: &[Row]) -> String {
    let columns = rows.first().map_or(0, |head| head.cells.len());
    let mut table = String::new();
    for (number, row) in rows.iter().enumerate() {
        table += &format!("| {}{} |", "&nbsp;".repeat(2 * row.indent), literal(&row.name));
        for column in 0..columns {
            table += &format!(
                " {} |",
                row.cells.get(column).map_or(String::new(), |cell| literal(cell))
            );
        }
        table.push('\n');
        if number == 0 {
            table += &format!("|---|{}\n", "--:|".repeat(columns));
        }
    }
    table + "\n"
}

/// Cuts a page that is too long at the end of a line.
pub(super) fn fit(mut page: String) -> String {
    if page.len() > MOST_BYTES {
        let end = page[..page.floor_char_boundary(MOST_BYTES - CUT.len())].rfind('\n');
        page.truncate(end.unwrap_or(0));
        page += CUT;
    }
    page
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_begins_a_list_or_a_command() {
        let texts = ["1. a", "1.5 s", "- a", "::error::a", "    # a", "<b>|</b>"].map(literal);
        assert_eq!(texts, [r"1\. a", "1.5 s", r"\- a", r"\::error::a", r"\# a", r"\<b\>\|\</b\>"]);
    }

    #[test]
    fn a_page_fits_a_summary() {
        let page = fit(paragraph(false, &"é".repeat(5_000)).repeat(1_000));
        assert!(page.len() <= MOST_BYTES && page.ends_with(CUT));
    }
}
