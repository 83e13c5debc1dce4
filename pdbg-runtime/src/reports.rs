//! Finishes copies of the analyses, which go on.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use pdbg_analysis::Analysis;
use pdbg_core::record::{CutShort, Record, RunFacts};
use pdbg_core::{FinalRecords, Symbols};
use pdbg_report::{Report, Timeline};

use crate::process::Process;

/// Why a report is made.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Occasion {
    Snapshot,
    /// `PDBG_EVERY` has come round.
    Periodic,
    /// The recording ends, or may: with the program, or early for this reason.
    Last(Option<CutShort>),
}

pub(crate) struct Reports {
    /// That of the window, if there is one.
    pub(crate) latest: Report,
    /// That of the whole run, where it differs and is needed.
    whole: Option<Report>,
    /// The events that the trace still lacks.
    pub(crate) rest_of_trace: Timeline,
}

impl Reports {
    /// Even after the last report, a thread that is still running may ask for one.
    pub(crate) fn make(process: &Process, occasion: Occasion) -> Option<Self> {
        let settings = &process.settings;
        let (FinalRecords { records, mut run }, window, whole) =
            process.with_pipeline(|pipeline| {
                let closing = pipeline.close();
                let window = pipeline.window(&closing.run).cloned();
                let is_needed = window.is_none() || occasion != Occasion::Snapshot;
                (closing, window, pipeline.analyses.whole.as_ref().filter(|_| is_needed).cloned())
            })?;
        if let Occasion::Last(why) = occasion {
            run.cut_short = why;
        }
        // `cargo pdbg record` has their reports too.
        run.children.take_if(|_| settings.is_relayed);
        // A report alone names a hidden wait by its function while its line is not worth the time to
        // find, and the label of a metric must not change in that way.
        let names_waits = settings.prometheus.is_some() && settings.every.is_some();
        let finish = |mut analysis: Analysis, part: &RunFacts| {
            analysis.end_threads(records.clone(), part);
            let rest = analysis.take_detail();
            if names_waits {
                analysis.name_waits(&|address| Symbols::new(source_root).frames_at(address));
            }
            let mut report = assemble(analysis, Vec::new(), part);
            report.ongoing = !matches!(occasion, Occasion::Last(None));
            report.window_start_ns = settings.window.map(|_| (part.start - run.start).0);
            (report, rest)
        };
        let window =
            window.map(|it| finish(it.analysis, &run.clone().since(it.start, &it.before)).0);
        let (mut whole, rest) = whole.map(|whole| finish(whole, &run)).unzip();
        let latest = window.or_else(|| whole.take())?;
        Some(Self { latest, whole, rest_of_trace: rest.unwrap_or_default() })
    }

    /// That of the whole run, if the settings need it.
    pub(crate) fn whole(&self) -> &Report {
        self.whole.as_ref().unwrap_or(&self.latest)
    }

    /// That of the window, where that differs.
    pub(crate) fn window(&self) -> Option<&Report> {
        self.whole.as_ref().map(|_| &self.latest)
    }
}

/// Where the paths of `file!()` begin, if the program is run from inside its own workspace.
fn source_root() -> Option<&'static Path> {
    static ROOT: OnceLock<Option<PathBuf>> = OnceLock::new();
    let find = || pdbg_report::html::workspace().or_else(|| std::env::current_dir().ok());
    ROOT.get_or_init(find).as_deref().filter(|root| root.parent().is_some())
}

pub(crate) fn assemble(analysis: Analysis, closing: Vec<Record>, run: &RunFacts) -> Report {
    let symbols = Symbols::new(source_root);
    let mut report = analysis.finish(closing, run, &|address| symbols.frames_at(address));
    report.notes.extend(symbols.gave_up().then(Analysis::note_on_slow_symbols));
    report
}
