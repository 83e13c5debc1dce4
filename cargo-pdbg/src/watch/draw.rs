//! Lays the view out: the account over time, the findings and requests, and one table.

use pdbg_report::figures::share;
use pdbg_report::text::{self, escape};
use pdbg_report::{Capacity, CoreUse, Report};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Row, Table, TableState, Tabs, Wrap};

use super::tables::Tab;
use super::view::View;

const KEYS: &str = "←→ table  ↑↓ row  enter open  s sort  r reverse  space pause  w save  q quit";
/// The chart takes one line in this many.
const CHART_DIVISOR: u16 = 6;
const MAX_FINDINGS: usize = 3;
const MAX_REQUESTS: usize = 2;
const FIGURE_WIDTH: u16 = 11;
/// The legend leaves out a use with less than the whole divided by this.
const LEAST_USE_DIVISOR: u64 = 100;

/// Each use has a sign of its own, for a terminal without colours.
fn sign(usage: CoreUse) -> Span<'static> {
    let (sign, colour) = match usage {
        CoreUse::Working => ("█", Color::Green),
        CoreUse::Stalled => ("▓", Color::Yellow),
        CoreUse::Coordinating => ("▒", Color::Red),
        CoreUse::Allocating => ("▚", Color::Magenta),
        CoreUse::Kernel => ("░", Color::Cyan),
        CoreUse::Waiting => ("x", Color::Red),
        CoreUse::Io => ("~", Color::Blue),
        CoreUse::Unused => ("·", Color::DarkGray),
        CoreUse::Taken => ("-", Color::Gray),
        CoreUse::Pdbg => ("+", Color::Gray),
        _ => ("?", Color::Magenta),
    };
    sign.fg(colour)
}

pub fn draw(view: &View, frame: &mut Frame<'_>) {
    let [top, body, bottom] = Layout::vertical([Length(1), Fill(1), Length(1)]).areas(frame.area());
    let status = format!(" {} ", view.status);
    let [left, right] =
        Layout::horizontal([Fill(1), Length(status.chars().count() as u16)]).areas(top);
    let title = view.file.report.as_ref().map(text::title).unwrap_or_default();
    frame.render_widget(escape(&format!("pdbg  {title}")).bold(), left);
    frame.render_widget(status.reversed(), right);
    let remark = view.remark.as_ref().or(view.file.fault.as_ref());
    frame.render_widget(remark.map_or(KEYS.dim(), |remark| escape(remark).bold()), bottom);

    let rest = match view.file.report.as_ref().filter(|_| view.opened.is_none()) {
        Some(report) => draw_overview(report, frame, body),
        None => body,
    };
    let [tabs, table] = Layout::vertical([Length(1), Fill(1)]).areas(rest);
    let names = Tabs::new(view.tabs().iter().map(|tab| tab.headings().0));
    frame.render_widget(names.select(view.tab as usize).padding("", "").divider(" "), tabs);
    match &view.opened {
        Some((name, lines)) => {
            let lines = lines.iter().skip(view.scroll).map(|line| Line::from(escape(line)));
            let lines = Vec::from_iter([escape(name).bold().into()].into_iter().chain(lines));
            frame.render_widget(Paragraph::new(lines).wrap(Wrap { trim: false }), table);
        }
        None if view.tab == Tab::Output => {
            let shown = &view.output[..view.output.len().saturating_sub(view.scroll)];
            let last = &shown[shown.len().saturating_sub(table.height.into())..];
            frame.render_widget(
                Paragraph::new(Vec::from_iter(last.iter().map(|it| escape(it).into()))),
                table,
            );
        }
        None => draw_table(view, frame, table),
    }
}

/// Returns the area that is left.
fn draw_overview(report: &Report, frame: &mut Frame<'_>, area: Rect) -> Rect {
    let mut lines = chart(report, area.width, area.height / CHART_DIVISOR);
    let mut legend = vec![Line::default()];
    for row in report.capacity.iter().filter(|row| row.ns > report.cores_ns() / LEAST_USE_DIVISOR) {
        let words = format!(" {} {}  ", row.usage.name(), share(row.ns, report.cores_ns()));
        if legend.last().is_some_and(|line| line.width() + words.len() > area.width.into()) {
            legend.push(Line::default());
        }
        legend
            .last_mut()
            .into_iter()
            .for_each(|line| line.extend([sign(row.usage), words.clone().into()]));
    }
    lines.append(&mut legend);
    for request in report.requests.iter().take(MAX_REQUESTS) {
        lines.push(escape(&format!("Requests: {}", text::summarize_request(request))).into());
    }
    for (number, finding) in (1..).zip(report.findings.iter().take(MAX_FINDINGS)) {
        let headline = text::headline(finding, report.wall_ns);
        lines.push(escape(&format!("{number}. {headline}")).bold().into());
    }
    lines.extend(
        report.findings.is_empty().then(|| escape(&text::no_findings(report)).bold().into()),
    );
    let height = (lines.len() as u16 + 1).min(area.height * 2 / 3);
    let [overview, rest] = Layout::vertical([Length(height), Fill(1)]).areas(area);
    frame.render_widget(Paragraph::new(lines), overview);
    rest
}

/// The account's periods from left to right, with the uses stacked from the bottom up. Each column is cut
/// at other heights, so that a use with less than a line's share still shows in proportion.
fn chart(report: &Report, width: u16, height: u16) -> Vec<Line<'static>> {
    const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;
    let periods = report.capacity.iter().map(|row| row.periods.len()).max().unwrap_or(0);
    let cell = |line: u16, column: u16| {
        let period = usize::from(column) * periods / usize::from(width);
        let time = |row: &Capacity| match periods {
            0 => row.ns as f64,
            _ => row.periods.get(period).map_or(0.0, |&nanos| nanos as f64),
        };
        let level =
            (f64::from(line) + (f64::from(column) * GOLDEN_RATIO).fract()) / f64::from(height);
        let mut left = level * report.capacity.iter().map(time).sum::<f64>();
        let reaches = |row: &&Capacity| {
            left -= time(row);
            left < 0.0
        };
        report.capacity.iter().find(reaches).map_or(" ".into(), |row| sign(row.usage))
    };
    (0..height).rev().map(|line| (0..width).map(|column| cell(line, column)).collect()).collect()
}

fn draw_table(view: &View, frame: &mut Frame<'_>, area: Rect) {
    let ((sorted, is_reversed), headings) = (view.order(), view.tab.headings().1);
    let line = |(column, text): (usize, String)| match column {
        0 => Line::from(text),
        _ => Line::from(text).right_aligned(),
    };
    let mark = |column| match sorted == Some(column) {
        true if is_reversed == (column == 0) => " ▼",
        true => " ▲",
        false => "",
    };
    let header = headings.iter().enumerate().map(|(at, name)| (at, format!("{name}{}", mark(at))));
    // Only the rows in sight are laid out.
    let height = usize::from(area.height.saturating_sub(1)).max(1);
    let first = view.selected / height * height;
    let rows = view.rows.iter().skip(first).take(height).map(|row| {
        let cells = [escape(&row.name)].into_iter().chain(row.figures.iter().map(|it| it.text()));
        Row::new(cells.enumerate().map(line))
    });
    let widths = (0..headings.len()).map(|at| if at == 0 { Fill(1) } else { Length(FIGURE_WIDTH) });
    let table = Table::new(rows, widths)
        .header(Row::new(header.map(line)).underlined())
        .row_highlight_style(Style::new().reversed());
    let mut state = TableState::new().with_selected(view.selected - first);
    frame.render_stateful_widget(table, area, &mut state);
}
