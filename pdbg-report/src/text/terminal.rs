//! Lays a document out in 100 columns. Users' text is escaped here.

use std::io::{self, Write};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::document::{Block, Document, Emphasis, Row};
use crate::escape::escape;

const COLUMNS: usize = 100;
/// A table's first column keeps this width, however wide its figures are.
const MIN_NAME_COLUMNS: usize = 20;

/// Writes `document`, with terminal styles if `styled`.
pub fn write(document: &Document, styled: bool, out: &mut dyn Write) -> io::Result<()> {
    let mut screen = Screen { text: String::new(), line: String::new(), styled };
    for block in &document.blocks {
        match block {
            Block::Blank => screen.end_line(Emphasis::Plain),
            Block::Paragraph { emphasis, lead, text } => screen.paragraph(*emphasis, lead, text),
            Block::Table(rows) if rows.len() > 1 => screen.table(rows),
            Block::Table(_) => {}
        }
    }
    out.write_all(screen.text.as_bytes())
}

struct Screen {
    text: String,
    /// The line that is being written, which is not in `text` yet.
    line: String,
    styled: bool,
}

impl Screen {
    /// Adds `text` to the line, after this many spaces.
    #[inline(never)]
    fn put(&mut self, spaces: usize, text: &str) {
        append!(self.line, "{:spaces$}{text}", "");
    }

    #[inline(never)]
    fn end_line(&mut self, emphasis: Emphasis) {
        let (style, reset) = match emphasis {
            Emphasis::Strong if self.styled => ("\x1b[1m", "\x1b[0m"),
            Emphasis::Faint if self.styled => ("\x1b[2m", "\x1b[0m"),
            _ => ("", ""),
        };
        append!(self.text, "{style}{}{reset}\n", self.line.trim_end());
        self.line.clear();
    }

    fn paragraph(&mut self, emphasis: Emphasis, lead: &str, text: &str) {
        let (room, mut used) = (COLUMNS - width(lead), 0);
        self.put(0, lead);
        for word in escape(text).split(' ') {
            let word = shorten(word, room);
            if used > 0 && used + width(&word) > room {
                self.end_line(emphasis);
                self.put(width(lead), "");
                used = 0;
            }
            self.put(usize::from(used > 0), &word);
            used += width(&word) + 1;
        }
        self.end_line(emphasis);
    }

    /// The first column is cut to fit, and the others are aligned right. A row with no figures has
    /// the whole line.
    fn table(&mut self, rows: &[Row]) {
        let (mut widths, mut widest_name) = (vec![0; rows[0].cells.len()], 0);
        for row in rows.iter().filter(|row| !row.cells.is_empty()) {
            widest_name = widest_name.max(row.indent + width(&escape(&row.name)));
            for (column, cell) in row.cells.iter().enumerate() {
                widths[column] = widths[column].max(width(cell) + 2);
            }
        }
        let room =
            COLUMNS.saturating_sub(widths.iter().sum()).max(MIN_NAME_COLUMNS).min(widest_name);
        self.end_line(Emphasis::Plain);
        let mut emphasis = Emphasis::Strong;
        for row in rows {
            let room = if row.cells.is_empty() { COLUMNS } else { room };
            let indent = row.indent.min(room / 2);
            let name = shorten(&escape(&row.name), room - indent);
            self.put(indent, &name);
            self.put((room - indent).saturating_sub(width(&name)), "");
            for (column, cell) in row.cells.iter().enumerate() {
                self.put(widths[column] - width(cell), cell);
            }
            self.end_line(emphasis);
            emphasis = Emphasis::Plain;
        }
    }
}

#[inline(never)]
fn width(text: &str) -> usize {
    text.width()
}

/// Cuts the middle out of a name that is too wide. Its start has its crate, and its end is what tells it
/// from others.
#[inline(never)]
fn shorten(name: &str, room: usize) -> String {
    if width(name) <= room {
        return name.to_owned();
    }
    let (mut head, mut tail) = ("", "");
    for (start, _) in name.char_indices().filter(|(_, it)| it.width() != Some(0)) {
        if width(&name[..start]) > room / 3 {
            break;
        }
        head = &name[..start];
    }
    for (start, _) in name.char_indices().rev().filter(|(_, it)| it.width() != Some(0)) {
        if width(head) + width(&name[start..]) >= room {
            break;
        }
        tail = &name[start..];
    }
    format!("{head}…{tail}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn laid_out(document: &Document, styled: bool) -> String {
        let mut out = Vec::new();
        write(document, styled, &mut out).unwrap();
        String::from_utf8(out).unwrap()
    }

    fn table(names: &[&str]) -> String {
        let mut document = Document::default();
        document.table("Name", &["n"]);
        names.iter().for_each(|name| _ = document.row(0, name).count(1));
        laid_out(&document, false)
    }

    #[test]
    fn wide_and_long_names_keep_the_columns_in_line() {
        let text = table(&["plain", "行列を分解", &"分解e\u{301}".repeat(60), &"👩‍🔬".repeat(80)]);
        assert!(text.lines().skip(1).all(|line| line.width() == COLUMNS), "{text}");
    }

    #[test]
    fn control_characters_stay_text() {
        assert_eq!(
            table(&["a\n\u{1b}[2J\u{202E}"]).lines().last(),
            Some(r"a\n\u{1b}[2J\u{202e}  1")
        );
    }

    #[test]
    fn a_paragraph_wraps_under_its_lead_and_each_line_is_styled() {
        let (mut document, [a, b]) = (Document::default(), ["a".repeat(60), "b".repeat(96)]);
        document.paragraph(Emphasis::Strong, "1. ", format!("{a} {b}{b}"));
        let cut = format!("{}…{}", &b[..32], &b[..64]);
        assert_eq!(laid_out(&document, false), format!("1. {a}\n   {cut}\n"));
        assert_eq!(
            laid_out(&document, true),
            format!("\x1b[1m1. {a}\x1b[0m\n\x1b[1m   {cut}\x1b[0m\n")
        );
    }
}
