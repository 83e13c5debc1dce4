//! What the view shows, and what each key does to that.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::PathBuf;

use pdbg_report::Report;
use pdbg_report::html::{self, Source};
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::file::ReportFile;
use super::tables::{Row, Tab};
use super::{details, spool};

/// The rows that Page Up and Page Down move by.
const PAGE_ROWS: isize = 10;

pub struct View {
    pub file: ReportFile,
    source: Option<Source>,
    /// Where the program's output is kept, if it is.
    spool: Option<PathBuf>,
    pub output: Vec<String>,
    pub status: String,
    pub tab: Tab,
    /// For each tab, the column that it is sorted by, if not as in the report, and whether in reverse.
    orders: [(Option<usize>, bool); Tab::ALL.len()],
    pub rows: Vec<Row>,
    pub selected: usize,
    /// The lines of the row that is open. They stay as they were when it was opened.
    pub opened: Option<(String, Vec<String>)>,
    /// The lines that are out of sight: above in an opened row, and below in the output.
    pub scroll: usize,
    is_paused: bool,
    /// What the last key has done.
    pub remark: Option<String>,
    pub is_closed: bool,
}

impl View {
    pub fn new(file: ReportFile, source: Option<Source>, spool: Option<PathBuf>) -> Self {
        Self {
            file,
            source,
            spool,
            output: Vec::new(),
            status: String::new(),
            tab: Tab::Functions,
            orders: Default::default(),
            rows: Vec::new(),
            selected: 0,
            opened: None,
            scroll: 0,
            is_paused: false,
            remark: None,
            is_closed: false,
        }
    }

    pub fn tabs(&self) -> &'static [Tab] {
        &Tab::ALL[..Tab::ALL.len() - usize::from(self.spool.is_none())]
    }

    pub fn order(&self) -> (Option<usize>, bool) {
        self.orders[self.tab as usize]
    }

    /// Takes in what is new, and returns whether there was anything.
    pub fn refresh(&mut self) -> bool {
        if self.is_paused {
            self.status = "paused".to_owned();
            return false;
        }
        let fault = self.file.fault.clone();
        let mut has_changed = self.file.refresh();
        if has_changed {
            // The first row is the one that matters most, whichever that is now.
            let chosen = self.rows.get(self.selected).filter(|_| self.selected > 0);
            let name = chosen.map(|row| row.name.clone());
            self.list_rows();
            let found = self.rows.iter().position(|row| Some(&row.name) == name.as_ref());
            self.selected = found.unwrap_or(self.selected).min(self.rows.len().saturating_sub(1));
        }
        if let Some(path) = self.spool.as_ref().filter(|_| self.tab == Tab::Output) {
            let lines = spool::tail(path).unwrap_or_default();
            has_changed |= std::mem::replace(&mut self.output, lines) != self.output;
        }
        let status = std::mem::replace(&mut self.status, self.file.status());
        has_changed || status != self.status || fault != self.file.fault
    }

    fn list_rows(&mut self) {
        self.rows = self.file.report.as_ref().map(|it| self.tab.rows(it)).unwrap_or_default();
        let (column, is_reversed) = self.order();
        match column {
            Some(0) => self.rows.sort_by(|a, b| a.name.cmp(&b.name)),
            Some(column) => {
                self.rows.sort_by(|a, b| b.figures[column - 1].cmp(&a.figures[column - 1]))
            }
            None => {}
        }
        if is_reversed {
            self.rows.reverse();
        }
    }

    pub fn press(&mut self, key: KeyEvent) {
        self.remark = None;
        let (tab, columns) = (self.tab as usize, self.tab.headings().1.len());
        match key.code {
            KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => self.is_closed = true,
            KeyCode::Char('q') => self.is_closed = true,
            KeyCode::Char(' ' | 'p') => self.is_paused ^= true,
            KeyCode::Char('w') => self.save(),
            KeyCode::Tab | KeyCode::Right => self.turn_to(tab + 1),
            KeyCode::BackTab | KeyCode::Left => self.turn_to(tab + self.tabs().len() - 1),
            KeyCode::Char(digit @ '1'..='9') => self.turn_to(digit as usize - '1' as usize),
            KeyCode::Char('s') => {
                let next = self.order().0.map_or(0, |column| column + 1);
                self.orders[tab] = (Some(next).filter(|&next| next < columns), false);
                self.turn_to(tab);
            }
            KeyCode::Char('r') => {
                self.orders[tab].1 ^= true;
                self.turn_to(tab);
            }
            KeyCode::Up | KeyCode::Char('k') => self.move_by(-1),
            KeyCode::Down | KeyCode::Char('j') => self.move_by(1),
            KeyCode::PageUp => self.move_by(-PAGE_ROWS),
            KeyCode::PageDown => self.move_by(PAGE_ROWS),
            KeyCode::Enter if self.opened.is_none() => {
                let chosen = self.file.report.as_ref().zip(self.rows.get(self.selected));
                let open = |(report, row): (_, &Row)| {
                    (row.name.clone(), details::of(report, self.tab, row.index))
                };
                (self.opened, self.scroll) = (chosen.map(open), 0);
            }
            KeyCode::Enter | KeyCode::Esc | KeyCode::Backspace => self.opened = None,
            _ => {}
        }
    }

    fn turn_to(&mut self, number: usize) {
        self.tab = self.tabs()[number % self.tabs().len()];
        (self.selected, self.scroll, self.opened) = (0, 0, None);
        self.list_rows();
    }

    fn move_by(&mut self, step: isize) {
        let (position, step, len) = match &self.opened {
            Some((_, lines)) => (&mut self.scroll, step, lines.len()),
            None if self.tab == Tab::Output => (&mut self.scroll, -step, self.output.len()),
            None => (&mut self.selected, step, self.rows.len()),
        };
        *position = position.saturating_add_signed(step).min(len.saturating_sub(1));
    }

    fn save(&mut self) {
        self.remark =
            Some(match self.file.report.as_ref().map(|it| save_page(it, self.source.as_ref())) {
                Some(Ok(name)) => format!("Saved as {name}"),
                Some(Err(error)) => format!("The page could not be saved: {error}"),
                None => "There is no report to save yet.".to_owned(),
            });
    }
}

/// Writes a new file in the current directory, and returns its name.
fn save_page(report: &Report, source: Option<&Source>) -> io::Result<String> {
    let mut number = 1;
    loop {
        let name = format!("pdbg-{number}.html");
        match File::create_new(&name) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            file => {
                let mut file = BufWriter::new(file?);
                let written = html::write(report, source, &mut file).and_then(|()| file.flush());
                return written.inspect_err(|_| _ = std::fs::remove_file(&name)).map(|()| name);
            }
        }
    }
}
