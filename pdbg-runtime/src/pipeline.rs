//! Feeds each record to the analyses of the whole run, of the windows, and of every `profile` that is
//! open.
//!
//! An analysis cannot forget, so a window is one that began about that long ago. Three overlap, and the
//! oldest is dropped once the next is nearer to the length that is wanted.

use std::time::Instant;

use pdbg_analysis::Analysis;
use pdbg_core::record::{Record, RunFacts};
use pdbg_core::{Collector, FinalRecords, Nanos};
use pdbg_report::settings::Settings;

/// The share of a window's length after which the next begins. The nearest is then off by half of this.
const WINDOW_STEP: f64 = 0.45;
const LIVE_WINDOWS: usize = 3;

pub(crate) struct Pipeline {
    collector: Collector,
    pub(crate) analyses: Analyses,
    window: Option<Nanos>,
    /// When the latest window began, or else the run.
    latest_start: Option<Nanos>,
    /// When the files were last written, or else when the pipeline was made.
    pub(crate) written: Instant,
}

#[derive(Default)]
pub(crate) struct Analyses {
    /// Of the run from its start, while anything has a use for that.
    pub(crate) whole: Option<Analysis>,
    keeps_whole: bool,
    /// The oldest first.
    windows: Vec<Part>,
    pub(crate) scopes: Vec<(ScopeId, Part)>,
    pub(crate) last_scope: ScopeId,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct ScopeId(pub(crate) u64);

/// The analysis of the run from some moment on.
#[derive(Clone)]
pub(crate) struct Part {
    pub(crate) analysis: Analysis,
    pub(crate) start: Nanos,
    pub(crate) before: RunFacts,
}

impl Analyses {
    fn feed(&mut self, record: Record) {
        let parts = self.scopes.iter_mut().map(|scope| &mut scope.1).chain(&mut self.windows);
        let mut all = parts.map(|part| &mut part.analysis).chain(&mut self.whole);
        if let Some(first) = all.next() {
            all.for_each(|analysis| analysis.feed(record.clone()));
            first.feed(record);
        }
    }

    /// One that has every definition and every thread.
    pub(crate) fn of_all_threads(&mut self) -> &mut Analysis {
        match self.windows.last_mut() {
            Some(window) => &mut window.analysis,
            None => self.whole.get_or_insert_default(),
        }
    }
}

impl Pipeline {
    pub(crate) fn new(settings: &Settings) -> Self {
        let mut whole = Analysis::default();
        whole.keep_detail(settings.trace.is_some());
        Self {
            collector: Collector::default(),
            analyses: Analyses {
                whole: Some(whole),
                keeps_whole: settings.needs_whole_run(),
                ..Analyses::default()
            },
            window: settings.window.map(Nanos::from),
            latest_start: None,
            written: Instant::now(),
        }
    }

    pub(crate) fn drain(&mut self) {
        let span = self.collector.drain(|record| self.analyses.feed(record));
        let Some(length) = self.window else { return };
        let since = span.end - *self.latest_start.get_or_insert(span.start);
        if since.as_f64() >= WINDOW_STEP * length.as_f64() {
            let FinalRecords { records, run } = self.close();
            let analysis = self.analyses.of_all_threads().for_window(&records, run.end);
            self.latest_start = Some(run.end);
            self.analyses.windows.push(Part { analysis, start: run.end, before: run });
            self.collector.set_analyses(LIVE_WINDOWS + usize::from(self.analyses.keeps_whole));
        }
        if let Some(nearest) = self.nearest_window(span.start, span.end) {
            self.analyses.windows.drain(..nearest);
            self.analyses.whole.take_if(|_| !self.analyses.keeps_whole);
        }
    }

    pub(crate) fn close(&mut self) -> FinalRecords {
        self.collector.close(|record| self.analyses.feed(record))
    }

    /// The window that a report is to cover, unless the run is too young to have one.
    pub(crate) fn window(&self, run: &RunFacts) -> Option<&Part> {
        Some(&self.analyses.windows[self.nearest_window(run.start, run.end)?])
    }

    fn nearest_window(&self, run_start: Nanos, now: Nanos) -> Option<usize> {
        let length = self.window?;
        let error = |start: Nanos| (now - start).0.abs_diff(length.0);
        let errors = self.analyses.windows.iter().map(|window| error(window.start));
        let (index, least) = errors.enumerate().min_by_key(|&(_, error)| error)?;
        (least < error(run_start)).then_some(index)
    }
}
