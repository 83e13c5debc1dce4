//! The tables of the view, as rows of a name and some figures.

use pdbg_report::figures::{count, time};
use pdbg_report::stack_tree::own_code;
use pdbg_report::text::headline;
use pdbg_report::{Report, Time};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tab {
    Functions,
    Findings,
    Requests,
    Waits,
    Threads,
    Tasks,
    Waiting,
    Probes,
    /// What the program has printed.
    Output,
}

/// A figure, which sorts by its value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Figure {
    Unknown,
    Count(u64),
    Time(u64),
}

pub struct Row {
    /// It tells the row from others, from one report to the next.
    pub name: String,
    pub figures: Vec<Figure>,
    /// Its place in the report's own table.
    pub index: usize,
}

impl Figure {
    pub fn text(self) -> String {
        match self {
            Self::Unknown => "-".to_owned(),
            Self::Count(number) => count(number),
            Self::Time(nanos) => time(nanos),
        }
    }
}

fn split(of: &Time) -> Vec<Figure> {
    [of.running_ns(), of.sync_ns, of.blocked_ns].map(Figure::Time).into()
}

fn rows<T>(items: &[T], row: impl Fn(&T) -> (String, Vec<Figure>)) -> Vec<Row> {
    let numbered = items.iter().map(row).enumerate();
    numbered.map(|(index, (name, figures))| Row { name, figures, index }).collect()
}

fn idle_mark(is_idle: bool) -> &'static str {
    if is_idle { " (idle)" } else { "" }
}

impl Tab {
    pub const ALL: [Self; 9] = [
        Self::Functions,
        Self::Findings,
        Self::Requests,
        Self::Waits,
        Self::Threads,
        Self::Tasks,
        Self::Waiting,
        Self::Probes,
        Self::Output,
    ];

    /// Its name, and the headings of its columns.
    pub fn headings(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::Functions => ("Functions", &["function", "running", "sync", "blocked"]),
            Self::Findings => ("Findings", &["finding", "to gain"]),
            Self::Requests => ("Requests", &["request", "count", "p50", "p90", "p99"]),
            Self::Waits => ("Waits", &["object, and who waited", "waited"]),
            Self::Threads => ("Threads", &["thread", "running", "sync", "blocked"]),
            Self::Tasks => ("Tasks", &["where tasks waited", "waits", "waited"]),
            Self::Waiting => ("Waiting", &["still waiting", "count", "so far"]),
            Self::Probes => ("Probes", &["probe", "calls", "running", "sync", "blocked"]),
            Self::Output => ("Output", &[]),
        }
    }

    /// In the report's own order.
    pub fn rows(self, report: &Report) -> Vec<Row> {
        use Figure::{Count, Time, Unknown};
        match self {
            Self::Functions => {
                rows(&own_code(&report.stacks), |it| (it.frame.name.clone(), split(&it.time)))
            }
            Self::Findings => {
                rows(&report.findings, |it| (headline(it, report.wall_ns), vec![Time(it.lost_ns)]))
            }
            Self::Requests => rows(&report.requests, |it| {
                let lengths = it.percentiles.map(|of| [of.p50_ns, of.p90_ns, of.p99_ns].map(Time));
                (
                    it.name.clone(),
                    [&[Count(it.count)][..], &lengths.unwrap_or([Unknown; 3])].concat(),
                )
            }),
            Self::Waits => rows(&report.waits, |it| {
                let name = format!("{}, in {}{}", it.object, it.waiter, idle_mark(it.idle));
                (name, vec![Time(it.wait_ns)])
            }),
            Self::Threads => rows(&report.threads, |it| (it.name.clone(), split(&it.time))),
            Self::Tasks => rows(&report.task_waits, |it| {
                let place = if it.waiter.is_empty() { "" } else { ", in " };
                (
                    format!("{}{place}{}", it.object, it.waiter),
                    vec![Count(it.waits), Time(it.wait_ns)],
                )
            }),
            Self::Waiting => rows(&report.waiting, |it| {
                let name = format!("{}, at {}{}", it.waiter, it.object, idle_mark(it.idle));
                (name, vec![Count(it.count), Time(it.waited_ns)])
            }),
            Self::Probes => rows(&report.probes, |it| {
                (it.name.clone(), [vec![Count(it.calls)], split(&it.own)].concat())
            }),
            Self::Output => Vec::new(),
        }
    }
}
