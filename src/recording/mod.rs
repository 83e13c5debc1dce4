//! Wires the recorder to the analysis, and that to the outputs, from before `main` to the end.

#[cfg(feature = "criterion")]
mod benchmark;
mod budget;
mod output;
mod scopes;
mod settings;

use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use pdbg_core::{Callbacks, Closing, Collector};
use pdbg_report::Report;

#[cfg(feature = "criterion")]
pub(crate) use self::benchmark::save_benchmark;
pub(crate) use self::scopes::Profile;
use self::scopes::Sinks;
use self::settings::Settings;

static SETTINGS: OnceLock<Settings> = OnceLock::new();
/// Made on first use, so that a run that is off never makes it.
static PIPELINE: Mutex<Option<Pipeline>> = Mutex::new(None);

#[derive(Default)]
struct Pipeline {
    collector: Collector,
    sinks: Sinks,
    /// When the files were last written, or else when the pipeline was made.
    written: Option<Instant>,
}

pdbg_core::before_main!(start);

fn start() {
    let settings = SETTINGS.get_or_init(|| Settings::read(std::env::var_os, output::complain));
    if settings.budget.is_some() {
        pdbg_core::judge_exit(budget::status);
    }
    if let Some(mode) = settings.mode {
        pdbg_core::start(mode, Callbacks { tick, finish });
    }
}

/// Runs `work` on the pipeline, unless recording is off or a panic has left it half changed.
fn with_pipeline<R>(work: impl FnOnce(&mut Pipeline) -> R) -> Option<R> {
    // In a forked child, the lock may be held by a thread that no longer exists.
    let locked =
        || Some(work(pdbg_core::within_wrapper(|| PIPELINE.lock()).ok()?.get_or_insert_default()));
    pdbg_core::is_recording().then(|| pdbg_core::uninterrupted(locked))?
}

impl Pipeline {
    fn close(&mut self) -> Closing {
        self.collector.close(|record| self.sinks.feed(record))
    }
}

fn tick() {
    let Some(settings) = SETTINGS.get() else { return };
    let due = with_pipeline(|Pipeline { collector, sinks, written }| {
        collector.drain(|record| sinks.feed(record));
        let last = *written.get_or_insert_with(Instant::now);
        written.take_if(|_| settings.every.is_some_and(|every| last.elapsed() >= every)).is_some()
    });
    if due == Some(true)
        && let Some(report) = report()
    {
        output::write_files(&report, settings);
    }
}

fn finish() {
    if let Some(settings) = SETTINGS.get().filter(|settings| settings.wants_report())
        && let Some(report) = report()
    {
        // The files first, since nobody may be reading standard error.
        output::write_files(&report, settings);
        output::write_text(&report, settings);
        if let Some(path) = &settings.budget {
            budget::check(&report, path);
        }
    }
}

pub(crate) fn snapshot() -> Option<Report> {
    pdbg_core::contain(report)?
}

/// Brings the whole run's analysis up to date, and finishes a copy. Even after the last report,
/// a thread that is still running may ask for one.
fn report() -> Option<Report> {
    let (closing, analysis) =
        with_pipeline(|pipeline| (pipeline.close(), pipeline.sinks.whole.clone()))?;
    Some(analysis.finish(closing.records, &closing.run, &pdbg_core::frames_at))
}
