//! Lines, paragraphs and tables that fit the screen. Users' text passes through here, and stays text.

use anstyle::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::markdown;

const WIDTH: usize = 100;
pub(super) const STRONG: Style = Style::new().bold();
pub(super) const FAINT: Style = Style::new().dimmed();
pub(super) const PLAIN: Style = Style::new();

pub(super) struct Page {
    text: String,
    look: Look,
}

#[derive(Clone, Copy, PartialEq)]
enum Look {
    Plain,
    Styled,
    Markdown,
}

/// A row of a table: an indented name, and figures.
pub(super) struct Row {
    pub(super) indent: usize,
    pub(super) name: String,
    pub(super) cells: Vec<String>,
}

impl Page {
    pub(super) fn new(styled: bool) -> Self {
        Self { text: String::new(), look: if styled { Look::Styled } else { Look::Plain } }
    }

    pub(super) fn markdown() -> Self {
        Self { text: String::new(), look: Look::Markdown }
    }

    pub(super) fn into_text(self) -> String {
        if self.look == Look::Markdown { markdown::fit(self.text) } else { self.text }
    }

    pub(super) fn blank(&mut self) {
        if self.look != Look::Markdown {
            self.text.push('\n');
        }
    }

    fn line(&mut self, style: Style, line: &str) {
        let style = if self.look == Look::Styled { style } else { PLAIN };
        self.text += &format!("{style}{}{style:#}\n", line.trim_end());
    }

    /// Writes `text` after `lead`, wrapped, with later lines indented as far as the first.
    pub(super) fn paragraph(&mut self, style: Style, lead: &str, text: &str) {
        if self.look == Look::Markdown {
            return self.text += &markdown::paragraph(style == STRONG, &[lead, text].concat());
        }
        let room = WIDTH - lead.width();
        let (mut line, mut used) = (lead.to_owned(), 0);
        for word in escape(text).split(' ').map(|word| shorten(word, room)) {
            if used > 0 && used + word.width() > room {
                self.line(style, &std::mem::replace(&mut line, " ".repeat(lead.width())));
                used = 0;
            }
            used += word.width() + 1;
            line = line + &word + " ";
        }
        self.line(style, &line);
    }

    /// Writes a table whose first column is cut to fit, and whose others are aligned right.
    pub(super) fn table(&mut self, headings: &[&str], rows: impl IntoIterator<Item = Row>) {
        let cells = headings[1..].iter().map(|&heading| heading.to_owned()).collect();
        let head = Row { indent: 0, name: headings[0].to_owned(), cells };
        let rows = rows.into_iter().map(|row| Row { name: escape(&row.name), ..row });
        let rows: Vec<Row> = std::iter::once(head).chain(rows).collect();
        if rows.len() == 1 {
            return;
        }
        if self.look == Look::Markdown {
            return self.text += &markdown::table(&rows);
        }
        let widest = |column: usize| {
            rows.iter().filter_map(|row| row.cells.get(column)).map(|cell| cell.width()).max()
        };
        let widths: Vec<usize> =
            (0..headings.len() - 1).map(|column| widest(column).unwrap_or(0) + 2).collect();
        let room = WIDTH.saturating_sub(widths.iter().sum()).max(20);
        let room =
            rows.iter().map(|row| row.indent + row.name.width()).max().unwrap_or(0).min(room);
        self.blank();
        for (number, row) in rows.iter().enumerate() {
            let indent = row.indent.min(room / 2);
            let name = shorten(&row.name, room - indent);
            let mut line = " ".repeat(indent)
                + &name
                + &" ".repeat((room - indent).saturating_sub(name.width()));
            for (cell, width) in row.cells.iter().zip(&widths) {
                line = line + &" ".repeat(width - cell.width()) + cell;
            }
            self.line(if number == 0 { STRONG } else { PLAIN }, &line);
        }
    }
}

/// Spells out what would move the cursor, change the colours or reorder the line.
pub fn escape(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{061C}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || reorders(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Cuts the start off a name that is too wide, since its end is what tells it from others.
fn shorten(name: &str, room: usize) -> String {
    if name.width() <= room {
        return name.to_owned();
    }
    let starts = name.char_indices().rev().filter(|(_, character)| character.width() != Some(0));
    let fitting = starts.map(|(start, _)| &name[start..]).take_while(|end| end.width() < room);
    format!("…{}", fitting.last().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(names: &[&str]) -> String {
        let mut page = Page::new(false);
        let rows = names.iter().map(|&name| Row {
            indent: 0,
            name: name.to_owned(),
            cells: vec!["1".to_owned()],
        });
        page.table(&["Name", "n"], rows);
        page.into_text()
    }

    #[test]
    fn wide_and_long_names_keep_the_columns_in_line() {
        let text = table(&["plain", "行列を分解", &"分解e\u{301}".repeat(60), &"👩‍🔬".repeat(80)]);
        assert!(text.lines().skip(1).all(|line| line.width() == WIDTH), "{text}");
    }

    #[test]
    fn control_characters_stay_text() {
        assert_eq!(
            table(&["a\n\u{1b}[2J\u{202E}"]).lines().last(),
            Some(r"a\n\u{1b}[2J\u{202e}  1")
        );
    }

    #[test]
    fn a_paragraph_wraps_under_its_lead() {
        let mut page = Page::new(false);
        page.paragraph(STRONG, "1. ", &format!("{} {}", "a".repeat(60), "b".repeat(200)));
        assert_eq!(page.into_text(), format!("1. {}\n   …{}\n", "a".repeat(60), "b".repeat(96)));
    }
}
