//! Shows and saves the report of one of criterion's benchmarks.

use std::fs;
use std::path::Path;

use pdbg_report::{Report, json};

use super::{SETTINGS, output};

pub(crate) fn save_benchmark(report: Option<Report>, name: &str, directory: &Path) {
    let path = directory.join("pdbg.json");
    let (Some(mut report), Some(settings)) = (report, SETTINGS.get()) else {
        // An earlier run's must not pass for this one's.
        let _ = fs::remove_file(&path);
        return output::complain(&format!(
            "the benchmark {name:?} has no report, as under PDBG=passive."
        ));
    };
    report.program = name.to_owned();
    report.benchmark = Some(name.to_owned());
    let saved = fs::create_dir_all(directory)
        .and_then(|()| output::write_file(&path, |file| json::write(&report, file)));
    output::write_text(&report, settings);
    if let Err(error) = saved {
        output::complain(&format!("{path:?} could not be written: {error}."));
    }
}
