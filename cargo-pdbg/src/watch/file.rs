//! Reads a report's file again whenever it has been replaced.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use pdbg_report::Report;
use pdbg_report::figures::time;

use crate::gate;

/// How often the file is looked at.
pub const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// A report is overdue after this many of the last interval between two, and no sooner than `MIN_OVERDUE`.
const OVERDUE_INTERVALS: u32 = 3;
const MIN_OVERDUE: Duration = Duration::from_secs(5);

pub struct ReportFile {
    path: PathBuf,
    /// The time and the length of the version that was last read.
    version: Option<(SystemTime, u64)>,
    interval: Duration,
    /// The last that could be read. It stays while the file is missing or damaged.
    pub report: Option<Report>,
    /// Why the file cannot be read now.
    pub fault: Option<String>,
    /// The report is of a later run than the first that was read.
    has_restarted: bool,
}

/// How long the program had run when it made a report.
fn age(report: &Report) -> u64 {
    report.window_start_ns.unwrap_or(0).saturating_add(report.wall_ns)
}

impl ReportFile {
    pub fn new(path: &Path) -> Self {
        let (version, interval, report, fault, has_restarted) = Default::default();
        Self { path: path.to_owned(), version, interval, report, fault, has_restarted }
    }

    /// Returns whether there is a new report.
    pub fn refresh(&mut self) -> bool {
        // Reading a pipe would take what is meant for somebody else.
        let found = fs::metadata(&self.path).ok().filter(fs::Metadata::is_file);
        let Some(version) = found.and_then(|found| Some((found.modified().ok()?, found.len())))
        else {
            (self.version, self.fault) =
                (None, Some(format!("Waiting for {}", self.path.display())));
            return false;
        };
        let before = self.version.replace(version);
        if before == Some(version) {
            return false;
        }
        self.interval =
            before.and_then(|it| version.0.duration_since(it.0).ok()).unwrap_or_default();
        match gate::read(&self.path) {
            Ok(new) => {
                let is_later_run = |old: &Report| !old.ongoing || age(&new) < age(old);
                self.has_restarted |= self.report.as_ref().is_some_and(is_later_run);
                (self.report, self.fault) = (Some(new), None);
            }
            Err(fault) => self.fault = Some(fault.to_string()),
        }
        self.fault.is_none()
    }

    /// What is known of the program, in a few words.
    pub fn status(&self) -> String {
        let silence = self.version.and_then(|version| version.0.elapsed().ok());
        let overdue = silence.filter(|&it| it > MIN_OVERDUE.max(OVERDUE_INTERVALS * self.interval));
        match (&self.report, overdue) {
            (None, _) => "waiting".to_owned(),
            (Some(report), _) if !report.ongoing => "ended".to_owned(),
            _ if self.fault.is_some() => "stale".to_owned(),
            (_, Some(silence)) => format!("silent for {}", time(silence.as_nanos() as u64)),
            _ if self.has_restarted => "restarted, live".to_owned(),
            _ => "live".to_owned(),
        }
    }
}
