//! A program that can be run again and again, timed, and asked for its reports.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use pdbg_report::Report;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::environment::without_settings;
use crate::failure::{Context, Failure, Result};
use crate::files::{files_below, is_json, scratch_directory};
use crate::record::{Library, children_cpu_time, merge_processes};
use crate::{gate, signals};

/// How much of the end of a failed program's standard error is shown.
const MAX_STDERR_BYTES: u64 = 2_000;

/// Text that every enabled program holds.
const PDBG_SIGNATURE: &[u8] = b"pdbg: recording has stopped: ";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Program {
    /// What to call it in a message.
    pub title: String,
    pub path: OsString,
    pub arguments: Vec<OsString>,
    /// The arguments are for `cmd`, which has its own rules for quotes, and so get none added.
    pub is_verbatim: bool,
    /// Set beside our own variables.
    pub variables: Vec<(OsString, OsString)>,
    /// Where it runs, if not where we do.
    pub directory: Option<OsString>,
    /// Prefixes of paths in its reports, each with its replacement.
    pub source_roots: Vec<(String, String)>,
}

/// A run that ended with success.
pub struct FinishedRun {
    pub wall: Duration,
    /// How many of its processes wrote a report.
    pub processes: usize,
    /// Those reports, merged.
    pub report: Option<Report>,
    scratch: TempDir,
}

impl FinishedRun {
    /// Its wall time less the time to make its report, if a single process reported the whole run.
    pub fn own_wall(&self) -> Duration {
        let only =
            self.report.as_ref().filter(|report| self.processes == 1 && report.cut_short.is_none());
        only.map_or(self.wall, |report| Duration::from_nanos(report.wall_ns))
    }

    /// Where criterion has put its results, if it has.
    pub fn criterion_home(&self) -> Option<PathBuf> {
        Some(self.scratch.path().join("criterion")).filter(|home| home.is_dir())
    }
}

impl Program {
    pub fn shell(line: &str) -> Result<Self> {
        if line.trim().is_empty() {
            return Err(Failure::new("a command is empty."));
        }
        // With `/S`, `cmd` takes off the outer quotes and leaves all others.
        let (shell, arguments) = match cfg!(windows) {
            true => ("cmd", vec!["/S".into(), "/C".into(), format!("\"{line}\"").into()]),
            false => ("sh", vec!["-c".into(), line.into()]),
        };
        Ok(Self {
            title: format!("`{line}`"),
            path: shell.into(),
            arguments,
            is_verbatim: cfg!(windows),
            ..Self::default()
        })
    }

    pub fn with_variable(&self, name: &str, value: &str) -> Self {
        let mut program = self.clone();
        program.variables.push((name.into(), value.into()));
        program
    }

    /// Whether its file has these bytes in it.
    pub fn holds(&self, text: &[u8]) -> bool {
        fs::read(&self.path).is_ok_and(|code| memchr::memmem::find(&code, text).is_some())
    }

    /// Whether pdbg is enabled and linked in it.
    pub fn has_pdbg(&self) -> bool {
        self.holds(PDBG_SIGNATURE)
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        for argument in &self.arguments {
            match self.is_verbatim {
                #[cfg(windows)]
                true => std::os::windows::process::CommandExt::raw_arg(&mut command, argument),
                _ => command.arg(argument),
            };
        }
        command.envs(self.variables.iter().cloned());
        if let Some(directory) = &self.directory {
            command.current_dir(directory);
        }
        command
    }

    /// Runs and times it, with no input and with its output hidden.
    pub fn measure(&self) -> Result<FinishedRun> {
        self.run_hidden(None)
    }

    /// The report of such a run with `library` preloaded, for a program that does not link pdbg.
    pub fn record(&self, library: &Library) -> Result<Option<Report>> {
        Ok(self.run_hidden(Some(library))?.report)
    }

    fn run_hidden(&self, library: Option<&Library>) -> Result<FinishedRun> {
        let scratch = scratch_directory()?;
        let (reports, log) = (scratch.path().join("reports"), scratch.path().join("stderr"));
        let stderr = fs::create_dir(&reports)
            .and_then(|()| File::create(&log))
            .context("write a temporary file")?;
        let mut command = self.command();
        // A budget or an export of the user's is not meant for each of these runs.
        without_settings(&mut command);
        command.env("PDBG_JSON", reports.join("{pid}.json")).env("PDBG_REPORT", "none");
        command.env("CRITERION_HOME", scratch.path().join("criterion"));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(stderr);
        library.inspect(|library| library.preload(&mut command, &reports));

        signals::check()?;
        let (cpu_before, began) = (library.map(|_| children_cpu_time()), Instant::now());
        let status =
            command.spawn().and_then(signals::wait).context(format_args!("run {}", self.title))?;
        let wall = began.elapsed();
        signals::check()?;
        if !status.success() {
            let failure = Failure::new(format!(
                "{} failed ({status}), so it has no time to judge.",
                self.title
            ));
            return Err(failure.with_stderr(&tail(&log).unwrap_or_default()));
        }

        if !self.source_roots.is_empty() {
            for file in files_below(scratch.path(), &is_json)? {
                self.replace_roots(&file).context("rewrite a report")?;
            }
        }
        let reports = files_below(&reports, &is_json)?;
        let processes = reports.len();
        let report = if let Some(cpu_before) = cpu_before {
            let merged = merge_processes(reports, wall, children_cpu_time() - cpu_before)?;
            merged.map(|merged| merged.report).filter(|report| report.cut_short.is_none())
        } else {
            (processes > 0)
                .then(|| gate::read_merged(&reports, &|_| ()))
                .transpose()
                .map_err(Failure::new)?
        };
        Ok(FinishedRun { wall, processes, report, scratch })
    }

    /// Works on the text, since a path may be in any name or message.
    fn replace_roots(&self, report: &Path) -> std::io::Result<()> {
        let mut text = fs::read_to_string(report)?;
        for (from, to) in &self.source_roots {
            let [from, to] = [serde_json::to_string(from)?, serde_json::to_string(to)?];
            text = text.replace(&from[1..from.len() - 1], &to[1..to.len() - 1]);
        }
        fs::write(report, text)
    }
}

fn tail(log: &Path) -> std::io::Result<Vec<u8>> {
    let (mut file, mut end) = (File::open(log)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(MAX_STDERR_BYTES)))?;
    file.take(MAX_STDERR_BYTES).read_to_end(&mut end)?;
    Ok(end)
}
