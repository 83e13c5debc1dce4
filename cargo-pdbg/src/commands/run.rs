//! `cargo pdbg run`: builds and runs a program, and says why if no report comes of it. One that does
//! not link pdbg is recorded.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::time::SystemTime;

use pdbg_report::settings::RUN_VARIABLE;

use super::page;
use super::record::{RecordOptions, run_recorded};
use crate::arguments::Run;
use crate::cargo::{BuildPlan, PROFILE};
use crate::environment::{is_set_to, setting};
use crate::failure::{Context, Failure, Result};
use crate::watch::{self, LiveView};
use crate::{output, signals};

pub fn run(arguments: &Run) -> Result<ExitCode> {
    signals::defer();
    let build = BuildPlan::from_words(&arguments.rest)?;
    // The program reads the variable as it does any other, and runs on if it is bad.
    let workspace = || build.metadata.workspace_root.clone().into();
    let source = page::chosen_setting(&arguments.source)?
        .or_else(|| setting("PDBG_SOURCE").is_none().then(workspace));
    let program = build.build("the program", true)?.program;
    let default = |name| build.metadata.target_directory.as_std_path().join(PROFILE).join(name);
    let watch = arguments.watch.then(|| LiveView::new(page::source(&arguments.source, None)?));
    let mut watch = watch.transpose()?;
    if !program.has_pdbg() {
        // An earlier run's file must not pass for this run's.
        let _ = fs::remove_file(default("report.json"));
        let (default_json, page_to_open) =
            (Some(default("report.json")), arguments.open.then(|| default("report.html")));
        return run_recorded(&program, RecordOptions { default_json, page_to_open, source, watch });
    }
    let mut command = program.command();
    command.envs(source.map(|source| ("PDBG_SOURCE", source)));
    let mut output_file = |variable, name| OutputFile::new(variable, default(name), &mut command);
    let json = output_file("PDBG_JSON", "report.json");
    let html = arguments.open.then(|| output_file("PDBG_HTML", "report.html"));
    reserve_files(&mut command);
    if let Some(watch) = &mut watch {
        command.envs(watch::SETTINGS.into_iter().filter(|(name, _)| setting(name).is_none()));
        watch.take_terminal_from(&mut command)?;
    }
    let child = command.spawn().context("run the program")?;
    let (pid, saved) = (child.id(), json.path(child.id()));
    let wait = || signals::wait(child).context("wait for the program");
    let status = watch::during(watch.as_mut(), &saved, wait)?;

    let has_report = json.is_written(pid);
    if has_report && json.asked.is_none() {
        output::remark_saved(&saved);
    } else if !has_report {
        // A pipe or device shows no sign of a report, and the program itself complains of a bad path.
        let can_tell = fs::metadata(&saved)
            .map_or(saved.parent().is_some_and(Path::is_dir), |file| file.is_file());
        let why = is_set_to("PDBG", "off").then(|| "PDBG=off is set.".to_owned());
        if let Some(why) = why.or_else(|| can_tell.then(|| why_ended_unreported(status))) {
            output::remark(&format!("pdbg: no report: {why}"));
            if status.success() && setting("PDBG_BUDGET").is_some() {
                return Err(Failure::new("PDBG_BUDGET was not checked."));
            }
        }
    }
    if let Some(html) = html.filter(|html| html.is_written(pid)) {
        page::open(&html.path(pid));
    }
    Ok(signals::exit_like(status))
}

/// Keeps the program's own children from overwriting its files. A path with `{pid}` is safe already.
fn reserve_files(command: &mut Command) {
    command.env(RUN_VARIABLE, std::process::id().to_string());
    for variable in ["PDBG_JSON", "PDBG_HTML", "PDBG_TRACE", "PDBG_PROMETHEUS"] {
        let own = command.get_envs().find(|(name, _)| *name == variable);
        let path = own.map_or(std::env::var_os(variable), |(_, path)| path.map(OsStr::to_owned));
        if let Some(path) = path.filter(|path| !path.to_string_lossy().contains("{pid}")) {
            command.env(format!("{RUN_VARIABLE}_{variable}"), path);
        }
    }
}

/// Where the program is to write one of its files.
struct OutputFile {
    /// The user's own setting.
    asked: Option<String>,
    default: PathBuf,
    directory: PathBuf,
    modified_before: Option<SystemTime>,
}

impl OutputFile {
    fn new(variable: &str, default: PathBuf, command: &mut Command) -> Self {
        let asked = setting(variable);
        if asked.is_none() {
            // An earlier run's file must not pass for this run's.
            let _ = fs::remove_file(&default);
            command.env(variable, &default);
        }
        let directory = command.get_current_dir().map(Path::to_owned).unwrap_or_default();
        let unwritten = Self { asked, default, directory, modified_before: None };
        Self { modified_before: modified(&unwritten.path(0)), ..unwritten }
    }

    fn path(&self, pid: u32) -> PathBuf {
        let asked = self.asked.as_ref().map(|path| path.replace("{pid}", &pid.to_string()));
        asked.map_or(self.default.clone(), |path| self.directory.join(path))
    }

    fn is_written(&self, pid: u32) -> bool {
        modified(&self.path(pid)).is_some_and(|now| Some(now) != self.modified_before)
    }
}

fn modified(file: &Path) -> Option<SystemTime> {
    fs::metadata(file).ok().filter(fs::Metadata::is_file)?.modified().ok()
}

fn why_ended_unreported(status: ExitStatus) -> String {
    let cause = signals::why_no_time_to_report(status).unwrap_or_else(|| {
        "the program ran no exit handlers, as after `_exit` or `exec`".to_owned()
    });
    format!("{cause}. PDBG_EVERY=1s saves one as it runs.")
}
