//! A program that can be run again and again, timed, and asked for its reports.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use pdbg_report::Report;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::failure::{Doing, Failure, Result};
use crate::{files, signals};

/// How much of the end of a failed program's output is shown, in bytes.
const EVIDENCE: u64 = 2_000;

/// Text that every enabled program holds.
const SIGNATURE: &[u8] = b"pdbg: recording has stopped: ";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Program {
    /// What to call it in a message.
    pub title: String,
    pub path: OsString,
    pub arguments: Vec<OsString>,
    /// Set beside our own variables.
    pub variables: Vec<(OsString, OsString)>,
    /// Where it runs, if not where we do.
    pub directory: Option<OsString>,
    /// Each start of a path that is replaced in its reports, and by what.
    pub source_roots: Vec<(String, String)>,
}

/// A run that ended with success.
pub struct Finished {
    pub wall: Duration,
    /// How many of its processes wrote a report.
    pub processes: usize,
    /// Their sum.
    pub report: Option<Report>,
    scratch: TempDir,
}

impl Finished {
    /// Its length without the making of its report, where one process tells that.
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

/// Leaves out of a child's environment the settings whose names begin with `prefix`.
pub fn without_settings(command: &mut Command, prefix: &str) {
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with(prefix)) {
        command.env_remove(name);
    }
}

/// Only its owner can look into it, since it may come to hold source, output and the environment.
pub fn scratch_directory() -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("pdbg-").tempdir().doing("make a temporary directory")
}

impl Program {
    pub fn shell(line: &str) -> Result<Self> {
        if line.trim().is_empty() {
            return Err(Failure::new("a command is empty."));
        }
        let [shell, option] = if cfg!(windows) { ["cmd", "/C"] } else { ["sh", "-c"] };
        Ok(Self {
            title: format!("`{line}`"),
            path: shell.into(),
            arguments: vec![option.into(), line.into()],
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
        self.holds(SIGNATURE)
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.args(&self.arguments).envs(self.variables.iter().cloned());
        if let Some(directory) = &self.directory {
            command.current_dir(directory);
        }
        command
    }

    /// Runs it with no input, and with its output put aside.
    pub fn measure(&self) -> Result<Finished> {
        let scratch = scratch_directory()?;
        let (reports, log) = (scratch.path().join("reports"), scratch.path().join("stderr"));
        let stderr = fs::create_dir(&reports)
            .and_then(|()| File::create(&log))
            .doing("write a temporary file")?;
        let mut command = self.command();
        // A budget or an export of the user's is not meant for each of these runs.
        without_settings(&mut command, "PDBG_");
        command.env("PDBG_JSON", reports.join("{pid}.json")).env("PDBG_REPORT", "none");
        command.env("CRITERION_HOME", scratch.path().join("criterion"));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(stderr);

        signals::check()?;
        let began = Instant::now();
        let status =
            command.spawn().and_then(signals::wait).doing(format_args!("run {}", self.title))?;
        let wall = began.elapsed();
        signals::check()?;
        if !status.success() {
            let failure = Failure::new(format!(
                "{} failed ({status}), so it has no time to judge.",
                self.title
            ));
            return Err(failure.with_evidence(&end_of(&log).unwrap_or_default()));
        }
        let is_json = |file: &Path| file.extension().is_some_and(|end| end == "json");
        if !self.source_roots.is_empty() {
            for file in files_below(scratch.path(), &is_json)? {
                self.replace_roots(&file).doing("rewrite a report")?;
            }
        }
        let reports = files_below(&reports, &is_json)?;
        let report = (!reports.is_empty()).then(|| files::merged(&reports, &|_| ())).transpose()?;
        Ok(Finished { wall, processes: reports.len(), report, scratch })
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

fn end_of(log: &Path) -> std::io::Result<Vec<u8>> {
    let (mut file, mut end) = (File::open(log)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(EVIDENCE)))?;
    file.take(EVIDENCE).read_to_end(&mut end)?;
    Ok(end)
}

/// The `wanted` files in and below `directory`, in order. Links are not followed.
pub fn files_below(directory: &Path, wanted: &dyn Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    let reading = format!("read {}", directory.display());
    for entry in fs::read_dir(directory).doing(&reading)? {
        let entry = entry.doing(&reading)?;
        let (path, kind) = (entry.path(), entry.file_type().doing(&reading)?);
        if kind.is_dir() {
            found.extend(files_below(&path, wanted)?);
        } else if kind.is_file() && wanted(&path) {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    #[test]
    fn other_users_cannot_read_the_scratch_files() {
        let Ok(scratch) = super::scratch_directory() else { panic!("no directory") };
        assert_eq!(scratch.path().metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}
