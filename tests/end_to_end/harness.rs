//! Builds and runs a fixture.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use pdbg::report::{Object, Probe, Report, Thread};

/// A fixture that runs for longer than this has hung.
const DEADLINE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Build {
    Enabled,
    Disabled,
    /// Enabled, with the portable back end forced.
    Portable,
}

fn scratch() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("end-to-end")
}

/// Keeps every other test from building or running, in this process or another, until dropped.
fn take_turn() -> File {
    fs::create_dir_all(scratch()).unwrap();
    let turn = File::create(scratch().join("turn")).unwrap();
    turn.lock().unwrap();
    turn
}

impl Build {
    /// The directory of this build's programs. Builds share their dependencies, so each one's
    /// programs are copied out before the next replaces them.
    fn programs(self) -> &'static Path {
        static BUILT: [OnceLock<PathBuf>; 8] = [const { OnceLock::new() }; 8];
        BUILT[self as usize].get_or_init(|| {
            let arguments: &[&str] = match self {
                Self::Enabled => &["--features", "enabled"],
                Self::Disabled => &[],
                Self::Portable => &["--features", "portable"],
            };
            let output = Command::new(env!("CARGO"))
                .args(["build", "--release", "--bins", "--message-format=json-render-diagnostics"])
                .args(arguments)
                .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures"))
                .env("CARGO_TARGET_DIR", scratch().join("target"))
                .output()
                .unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            let programs = scratch().join(format!("{self:?}"));
            fs::create_dir_all(&programs).unwrap();
            for message in serde_json::Deserializer::from_slice(&output.stdout)
                .into_iter::<serde_json::Value>()
            {
                if let Some(built) = message.unwrap()["executable"].as_str().map(Path::new) {
                    fs::copy(built, programs.join(built.file_name().unwrap())).unwrap();
                }
            }
            programs
        })
    }

    /// A run of `program`'s `scenario`, with its JSON going to the file that `Run` reads.
    pub fn fixture(self, program: &str, scenario: &str) -> Fixture {
        let turn = take_turn();
        let directory = scratch().join("run");
        let _ = fs::remove_dir_all(&directory);
        fs::create_dir_all(&directory).unwrap();
        let mut command = Command::new(self.programs().join(program));
        for (variable, _) in
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PDBG"))
        {
            command.env_remove(variable);
        }
        command
            .arg(scenario)
            .current_dir(&directory)
            .env("PDBG_JSON", "report.json")
            .stdin(Stdio::null());
        command.stdout(File::create(directory.join("stdout")).unwrap());
        command.stderr(File::create(directory.join("stderr")).unwrap());
        Fixture { command, directory, _turn: turn }
    }
}

/// A run that is about to be made. No other test builds or runs until it is dropped.
pub struct Fixture {
    pub command: Command,
    /// The run's working directory, which starts with only its `stdout` and `stderr`.
    pub directory: PathBuf,
    _turn: File,
}

impl Fixture {
    pub fn env(mut self, variable: &str, value: &str) -> Self {
        self.command.env(variable, value);
        self
    }

    pub fn run(&mut self) -> Run {
        let mut child = self.command.spawn().unwrap();
        let started = Instant::now();
        let status = loop {
            match child.try_wait().unwrap() {
                Some(status) => break status,
                None if started.elapsed() > DEADLINE => child.kill().unwrap(),
                None => std::thread::sleep(Duration::from_millis(10)),
            }
        };
        let read = |name| fs::read_to_string(self.directory.join(name));
        Run {
            status,
            stdout: read("stdout").unwrap(),
            stderr: read("stderr").unwrap(),
            json: read("report.json").ok(),
        }
    }
}

#[derive(Debug)]
pub struct Run {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub json: Option<String>,
}

impl Run {
    /// The report. The text is printed, to be shown if the test fails.
    pub fn report(&self) -> Report {
        eprintln!("{}", self.stderr);
        serde_json::from_str(self.json.as_ref().expect("a report")).unwrap()
    }

    /// The number that the program printed after `key`.
    pub fn printed(&self, key: &str) -> u64 {
        let value = self.stdout.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {key} in {}", self.stdout)).parse().unwrap()
    }
}

/// A successful, enabled run, with the full text.
pub fn run(program: &str, scenario: &str) -> Run {
    let run = Build::Enabled.fixture(program, scenario).env("PDBG_REPORT", "full").run();
    assert!(run.status.success(), "{run:#?}");
    run
}

/// Finds a report's rows by name.
pub trait Rows {
    fn probe(&self, name: &str) -> &Probe;
    fn object(&self, name: &str) -> &Object;
    fn thread(&self, name: &str) -> &Thread;
}

impl Rows for Report {
    fn probe(&self, name: &str) -> &Probe {
        self.probes
            .iter()
            .find(|probe| probe.name == name)
            .unwrap_or_else(|| panic!("no probe {name}"))
    }

    fn object(&self, name: &str) -> &Object {
        self.objects
            .iter()
            .find(|object| object.name == name)
            .unwrap_or_else(|| panic!("no object {name}"))
    }

    fn thread(&self, name: &str) -> &Thread {
        self.threads
            .iter()
            .find(|thread| thread.name == name)
            .unwrap_or_else(|| panic!("no thread {name}"))
    }
}
