//! Wires the recorder of [pdbg](https://docs.rs/pdbg) to the analysis, and that to the outputs, from
//! before `main` to the end.
//!
//! Programs depend on `pdbg`, not on this crate, whose interface changes with every release.

mod budget;
mod environment;
mod files;
mod output;
mod pipeline;
mod process;
mod reports;
mod scopes;
mod trace;

use std::time::Instant;

use pdbg_core::record::CutShort;
use pdbg_core::{Callbacks, Mode};
use pdbg_report::Report;
use pdbg_report::settings::Settings;
use pdbg_report::text::Detail;

pub use self::files::write_file;
use self::process::Process;
use self::reports::{Occasion, Reports};
pub use self::scopes::Profile;

/// Starts to record a program that links pdbg. Call it before `main`.
pub fn start() {
    pdbg_core::note_inherited(pdbg_core::STDERR);
    start_with(environment::linked_settings(complain));
}

/// Starts to record a program under `cargo pdbg record`, unless that has ended.
pub fn start_preloaded() {
    pdbg_core::note_inherited(pdbg_core::STDERR);
    if let Some(settings) = environment::preloaded_settings() {
        start_with(settings);
    }
}

fn start_with(settings: Settings) {
    let settings = &Process::first(settings).settings;
    output::note_descriptors(settings);
    if settings.budget.is_some() {
        pdbg_core::judge_exit(budget::status);
    }
    if settings.is_on {
        let mode = if settings.is_passive { Mode::Passive } else { Mode::Active };
        pdbg_core::start(mode, Callbacks { tick, save, finish });
    }
}

/// Writes one line on standard error.
pub fn complain(line: &str) {
    pdbg_core::write_stderr(&[format!("pdbg: {line}\n").as_bytes()]);
}

/// Writes the text of a report to standard error, as the settings ask.
pub fn show(report: &Report) {
    if let Some(Process { settings, .. }) = Process::current() {
        output::write_text(report, settings.text, settings);
    }
}

fn tick() {
    let Some(process) = Process::current() else { return };
    let drained = process.with_pipeline(|pipeline| {
        pipeline.drain();
        let is_due = process.settings.every.is_some_and(|it| pipeline.written.elapsed() >= it);
        let whole = pipeline.analyses.whole.as_mut();
        (whole.map(|whole| whole.take_detail()).unwrap_or_default(), is_due)
    });
    let Some((detail, is_due)) = drained else { return };
    if process.with_trace(|stream| stream.add(&detail)) == Some(false) {
        process.with_pipeline(|it| it.analyses.whole.as_mut().map(|it| it.keep_detail(false)));
    }
    if is_due && let Some(reports) = Reports::make(process, Occasion::Periodic) {
        output::write_files(&reports, process);
        process.with_pipeline(|pipeline| pipeline.written = Instant::now());
    }
}

fn save(why: CutShort) {
    if let Some(process) = Process::current().filter(|it| it.settings.files().next().is_some())
        && let Some(reports) = Reports::make(process, Occasion::Last(Some(why)))
    {
        output::write_files(&reports, process);
    }
}

fn finish(cut_short: Option<CutShort>) {
    let began = Instant::now();
    let Some(process) = Process::current().filter(|it| it.settings.wants_report()) else { return };
    let Some(mut reports) = Reports::make(process, Occasion::Last(cut_short)) else { return };
    let (settings, report) = (&process.settings, &mut reports.latest);
    // The program waits for this report, in place of running on as many cores as it had busy.
    let busy = report.time.running_ns() as f64 / report.wall_ns.max(1) as f64;
    report.overhead.estimated_ns += (busy * began.elapsed().as_nanos() as f64) as u64;
    // The files first, since nobody may be reading standard error.
    let is_saved = output::write_files(&reports, process);
    let stream = process.trace.lock().ok().and_then(|mut stream| stream.take());
    if let Some(remark) = stream.and_then(|stream| stream.remark()) {
        complain(&remark);
    }
    // A process that cannot reach the directory of `cargo pdbg record` has only standard error.
    let detail = settings.text.or((!is_saved && settings.is_relayed).then_some(Detail::Summary));
    output::write_text(&reports.latest, detail, settings);
    if let Some(path) = &settings.budget {
        budget::check(reports.whole(), path);
    }
}

/// The report so far. It is boxed, since an unoptimised build has many copies of the result on the
/// host's stack.
pub fn snapshot() -> Option<Box<Report>> {
    let make = || Reports::make(Process::current()?, Occasion::Snapshot);
    pdbg_core::contain(|| Some(Box::new(make()?.latest)))?
}
