//! `cargo pdbg record`: runs a command with pdbg's library in each of its processes.
//!
//! Each process saves a report in a directory of the command's. The command merges them, and itself
//! does all that the user's settings ask, so no child can overwrite a file or change a status.

mod outputs;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, thread};

use pdbg_report::settings::{PATH_VARIABLES, Settings, WHOLE_VARIABLE};
use pdbg_report::{Note, NoteKind, Report};

use self::outputs::Outputs;
use super::page;
use crate::arguments::Record;
use crate::environment::setting;
use crate::failure::{Context, Failure, Result};
use crate::files::cache_directory;
use crate::program::Program;
use crate::record::{
    Library, Observer, ReportDirectory, children_cpu_time, merge_processes, why_not_preloaded,
};
use crate::watch::{self, LiveView};
use crate::{output, signals};

/// That of the file in which a process saves its whole run, beside its window's.
const WHOLE_EXTENSION: &str = "whole";

/// What the command line adds to the user's settings.
pub struct RecordOptions {
    /// Where the JSON is saved unless `PDBG_JSON` is set.
    pub default_json: Option<PathBuf>,
    /// Where a page that is to be opened is saved, unless `PDBG_HTML` is set.
    pub page_to_open: Option<PathBuf>,
    /// In place of `PDBG_SOURCE`.
    pub source: Option<PathBuf>,
    pub watch: Option<LiveView>,
}

impl RecordOptions {
    fn settings(&self, pid: u32, complain: &mut dyn FnMut(&str)) -> Settings {
        Settings::read(&|name| self.variable(name), pid, complain)
    }

    fn variable(&self, name: &str) -> Option<OsString> {
        let own = setting(name).and_then(|_| env::var_os(name));
        match name {
            "PDBG_JSON" => {
                let watched = self.watch.as_ref().map(LiveView::scratch_report);
                own.or(self.default_json.clone().or(watched).map(OsString::from))
            }
            "PDBG_HTML" => own.or(self.page_to_open.clone().map(OsString::from)),
            "PDBG_SOURCE" => self.source.clone().map(OsString::from).or(own),
            WHOLE_VARIABLE => None,
            _ => {
                let default = watch::SETTINGS.into_iter().find(|default| default.0 == name);
                own.or(default.filter(|_| self.watch.is_some()).map(|default| default.1.into()))
            }
        }
    }
}

pub fn record(arguments: &Record) -> Result<ExitCode> {
    let source = page::chosen_setting(&arguments.source)?;
    let page = || cache_directory().unwrap_or_default().join("pdbg-report.html");
    let watch = arguments.watch.then(|| LiveView::new(page::source(&arguments.source, None)?));
    let (page_to_open, watch) = (arguments.open.then(page), watch.transpose()?);
    let options = RecordOptions { default_json: None, page_to_open, source, watch };
    let (path, rest) = arguments.command.split_first().expect("clap requires a command");
    let title = format!("`{}`", path.display());
    signals::defer();
    let program =
        Program { title, path: path.clone(), arguments: rest.to_vec(), ..Program::default() };
    run_recorded(&program, options)
}

/// Runs `program` with the command's own input and output, reports, and gives the status to exit with.
pub fn run_recorded(program: &Program, mut options: RecordOptions) -> Result<ExitCode> {
    output::limit_stalls();
    let settings = options.settings(0, &mut |line| output::remark(&format!("pdbg: {line}")));
    let (library, directory) = (Library::install()?, ReportDirectory::new()?);
    let mut command = program.command();
    relay_settings(&mut command, &settings, directory.path());
    if settings.is_on {
        library.preload(&mut command, directory.path());
    }
    let obstacle = settings.is_on.then(|| why_not_preloaded(&command)).flatten();

    signals::check()?;
    options.watch.as_mut().map(|watch| watch.take_terminal_from(&mut command)).transpose()?;
    let (began, cpu_before) = (Instant::now(), children_cpu_time());
    let child = command.spawn().context(format_args!("run {}", program.title))?;
    let observer = obstacle.and_then(|why| Observer::new(child.id(), &command, why));
    // Again, now that `{pid}` is known.
    let settings = options.settings(child.id(), &mut |_| ());
    let mut outputs = Outputs::new(settings.clone(), program.path.as_ref());
    let window = settings.window;
    let mut run = RecordedRun { pid: child.id(), directory, began, cpu_before, observer, window };
    let wait = || run.wait(child, settings.every, &mut outputs);
    let watched = settings.json.as_deref().unwrap_or(Path::new(""));
    let status = watch::during(options.watch.as_mut(), watched, wait)?;

    let reports = run.reports(&mut outputs, false).unwrap_or_else(|failure| {
        output::remark(&format!("pdbg: {}", failure.message));
        None
    });
    let (report, whole) = reports.unzip();
    match &report {
        Some(report) => outputs.finish(report, options.page_to_open.is_some()),
        None if settings.is_on => {
            output::remark(&format!("pdbg: no report: {}", why_unreported(status)))
        }
        None => output::remark("pdbg: no report: PDBG=off is set."),
    }
    if let Some(path) = options.default_json.as_ref().filter(|_| setting("PDBG_JSON").is_none())
        && report.is_some()
    {
        output::remark_saved(path);
    }
    let code = signals::exit_like(status);
    match outputs.check_budget(whole.flatten().as_ref().or(report.as_ref())) {
        Ok(false) if status.success() => Ok(ExitCode::FAILURE),
        Err(failure) if status.success() => Err(failure),
        Err(Failure { message, .. }) => {
            output::remark(&format!("pdbg: {message}"));
            Ok(code)
        }
        Ok(_) => Ok(code),
    }
}

/// Gives the processes settings that are valid, and that lead only into `directory`. One that links
/// pdbg reads them too.
fn relay_settings(command: &mut Command, settings: &Settings, directory: &Path) {
    for variable in PATH_VARIABLES.into_iter().chain(["PDBG_EVERY", "PDBG_WINDOW"]) {
        command.env_remove(variable);
    }
    let mode = if settings.is_passive { "passive" } else { "on" };
    command.env("PDBG", if settings.is_on { mode } else { "off" }).env("PDBG_REPORT", "none");
    command.env("PDBG_JSON", directory.join("{pid}.json"));
    command.envs(settings.trace.as_ref().map(|_| ("PDBG_TRACE", directory.join("{pid}.trace"))));
    // With this, a process keeps the names of its waits from one report to the next.
    let metrics = ("PDBG_PROMETHEUS", directory.join("{pid}.prom"));
    command.envs(settings.prometheus.as_ref().map(|_| metrics));
    for (variable, time) in [("PDBG_EVERY", settings.every), ("PDBG_WINDOW", settings.window)] {
        command.envs(time.map(|time| (variable, format!("{}ns", time.as_nanos()))));
    }
    if settings.window.is_some() && (settings.budget.is_some() || settings.prometheus.is_some()) {
        command.env(WHOLE_VARIABLE, directory.join("{pid}").with_extension(WHOLE_EXTENSION));
    }
}

/// A command that has been started.
struct RecordedRun {
    pid: u32,
    directory: ReportDirectory,
    began: Instant,
    cpu_before: Duration,
    /// For a program that will not load the library.
    observer: Option<Observer>,
    window: Option<Duration>,
}

impl RecordedRun {
    /// Waits for the command's own process. Meanwhile it observes that, and rewrites the files.
    fn wait(
        &mut self,
        child: Child,
        every: Option<Duration>,
        outputs: &mut Outputs,
    ) -> Result<ExitStatus> {
        let (sender, ended) = mpsc::channel();
        thread::spawn(move || sender.send(signals::wait(child)));
        let mut written = Instant::now();
        loop {
            let until_reading = self.observer.as_mut().map(Observer::sample);
            let until_write = every.map(|every| every.saturating_sub(written.elapsed()));
            let timeout =
                until_reading.into_iter().chain(until_write).min().unwrap_or(Duration::MAX);
            match ended.recv_timeout(timeout) {
                Err(RecvTimeoutError::Timeout) => {}
                status => return status.context("wait")?.context("wait for the program"),
            }
            if every.is_some_and(|every| written.elapsed() >= every) {
                // A failure that lasts is reported at the end.
                let _ = self.reports(outputs, true);
                written = Instant::now();
            }
        }
    }

    /// The report so far, and that of the whole run if it differs and is needed. They are also written
    /// to the user's files.
    fn reports(
        &self,
        outputs: &mut Outputs,
        ongoing: bool,
    ) -> Result<Option<(Report, Option<Report>)>> {
        let (elapsed, cpu_time) = (self.began.elapsed(), children_cpu_time() - self.cpu_before);
        let mut files = self.directory.reports()?;
        let wholes = files.iter().map(|file| file.with_extension(WHOLE_EXTENSION));
        let whole = merge_processes(wholes.filter(|it| it.exists()).collect(), elapsed, cpu_time)?;
        let report = match self.window.filter(|&window| elapsed > window) {
            Some(window) => {
                keep_recent(&mut files, window);
                // What all processes have used says nothing of the window.
                self.merge(files, (window, Duration::ZERO), outputs)?
            }
            None => self.merge(files, (elapsed, cpu_time), outputs)?,
        };
        let reports =
            report.map(|report| (Report { ongoing, ..report }, whole.map(|it| it.report)));
        Ok(reports.inspect(|(report, whole)| outputs.write_files(report, whole.as_ref())))
    }

    fn merge(
        &self,
        files: Vec<PathBuf>,
        (elapsed, cpu_time): (Duration, Duration),
        outputs: &mut Outputs,
    ) -> Result<Option<Report>> {
        // A static program may link pdbg.
        let has_own = files.contains(&self.directory.path().join(format!("{}.json", self.pid)));
        let observed = self.observer.as_ref().filter(|_| !has_own).map(Observer::report);
        let running = |report: &Report| report.time.running_ns();
        Ok(match (merge_processes(files, elapsed, cpu_time)?, observed) {
            (None, observed) => observed,
            (Some(merged), Some(observed)) if running(&observed) > running(&merged.report) => {
                Some(with_note(observed, "The processes that it started, which ran for less time."))
            }
            (Some(merged), observed) => {
                outputs.write_trace(&merged);
                Some(match observed {
                    Some(_) => {
                        with_note(merged.report, "The first process, which pdbg cannot enter.")
                    }
                    None => merged.report,
                })
            }
        })
    }
}

/// Leaves out the processes that had ended when the `window` of the latest report began.
fn keep_recent(files: &mut Vec<PathBuf>, window: Duration) {
    let written = |file: &PathBuf| file.metadata().and_then(|file| file.modified()).ok();
    let start = files.iter().filter_map(written).max().and_then(|last| last.checked_sub(window));
    files.retain(|file| written(file) >= start);
}

fn with_note(mut report: Report, unseen: &str) -> Report {
    report.notes.push(Note { kind: NoteKind::Unseen, message: unseen.to_owned() });
    report
}

fn why_unreported(status: ExitStatus) -> String {
    let cause = signals::why_no_time_to_report(status).unwrap_or_else(|| {
        "no process ran exit handlers with pdbg in it. One that ends by `_exit`, as `sh` may, runs none, and pdbg stays out of one that is static, has a sanitiser or is started without LD_PRELOAD".to_owned()
    });
    format!("{cause}. With PDBG_EVERY=1s, a report is saved as it runs.")
}
