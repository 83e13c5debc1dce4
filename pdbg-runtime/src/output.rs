//! Writes a report to standard error and to the files that were asked for.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::sync::PoisonError;

use pdbg_report::settings::{Settings, WHOLE_VARIABLE};
use pdbg_report::{OutputTarget, Report, html, json, text};

use super::complain;
use crate::files::{Content, write_file};
use crate::process::Process;
use crate::reports::Reports;
use crate::trace::TraceSpool;

/// Notes which file each descriptor that a setting names is now.
pub(super) fn note_descriptors(settings: &Settings) {
    for path in settings.files() {
        if let OutputTarget::Descriptor(number) = OutputTarget::of(path) {
            pdbg_core::note_inherited(number);
        }
    }
}

pub(super) fn write_text(report: &Report, detail: Option<text::Detail>, settings: &Settings) {
    let Some(detail) = detail else { return };
    // The host's last line may have had no end.
    let mut page = b"\n".to_vec();
    if text::write(report, detail, settings.may_style && io::stderr().is_terminal(), &mut page)
        .is_ok()
    {
        pdbg_core::write_stderr(&[&page]);
    }
}

/// Gives whether every file was written.
pub(super) fn write_files(reports: &Reports, process: &Process) -> bool {
    let (report, settings) = (&reports.latest, &process.settings);
    let built = || std::env::current_exe().and_then(fs::metadata).ok()?.modified().ok();
    let page = |file: &mut dyn Write| {
        let source = settings.source.clone().map(|root| html::Source { root, as_of: built() });
        html::write(report, source.as_ref(), file)
    };
    let metrics = |file: &mut dyn Write| {
        let mut metrics = process.metrics.lock().unwrap_or_else(PoisonError::into_inner);
        metrics.update(reports.whole(), reports.window());
        metrics.write(file)
    };
    let trace = |file: &mut dyn Write| {
        let write = |it: &mut TraceSpool| it.write(&reports.rest_of_trace, reports.whole(), file);
        process.with_trace(write).unwrap_or(Ok(()))
    };
    let files: [(_, _, Content<'_>); 5] = [
        (WHOLE_VARIABLE, &settings.whole_json, &|file| json::write(reports.whole(), file)),
        ("PDBG_JSON", &settings.json, &|file| json::write(report, file)),
        ("PDBG_HTML", &settings.html, &page),
        ("PDBG_PROMETHEUS", &settings.prometheus, &metrics),
        ("PDBG_TRACE", &settings.trace, &trace),
    ];
    let mut is_saved = true;
    for ((variable, path, content), complained) in files.into_iter().zip(&process.complaints) {
        if let Some(path) = path
            && let Err(error) = write_file(path, content)
        {
            is_saved = false;
            complained.call_once(|| {
                complain(&format!("{variable}={path:?} could not be written: {error}."))
            });
        }
    }
    is_saved
}
