//! Builds and runs a fixture.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use pdbg::report::{Object, Probe, Report, Thread};

/// A fixture that runs for longer than this has hung.
const DEADLINE: Duration = Duration::from_secs(90);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Build {
    Enabled,
    Disabled,
    /// Enabled, with the portable back end forced.
    Portable,
    /// Enabled, with `panic = "abort"` and fat LTO.
    AbortLto,
    /// Enabled, linked statically and not optimised.
    Static,
    /// Enabled, with cargo's `dev` profile.
    Debug,
    /// Enabled, for musl. `.ci/run musl` sets up the toolchain for it.
    #[cfg(target_os = "linux")]
    Musl,
    /// Enabled, for Windows, and run under Wine. `.ci/run windows` sets that up.
    #[cfg(target_os = "linux")]
    Windows,
    /// Disabled, and run with the library of `cargo pdbg record`.
    #[cfg(target_os = "linux")]
    Preloaded,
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
    /// `CROSS_TOOLCHAIN` is the directory of a cargo and a rustc that have other targets' libraries.
    fn cargo(self) -> Command {
        match std::env::var_os("CROSS_TOOLCHAIN").map(PathBuf::from) {
            #[cfg(target_os = "linux")]
            Some(tools) if matches!(self, Self::Musl | Self::Windows) => {
                let mut cargo = Command::new(tools.join("cargo"));
                cargo.env("RUSTC", tools.join("rustc"));
                cargo
            }
            _ => Command::new(env!("CARGO")),
        }
    }

    fn configure(self, cargo: &mut Command) {
        cargo.args(match self {
            #[cfg(target_os = "linux")]
            Self::Preloaded => ["--manifest-path", "../../pdbg-preload/Cargo.toml"],
            Self::Disabled => ["--features", ""],
            Self::Portable => ["--features", "portable"],
            _ => ["--features", "enabled"],
        });
        match self {
            Self::AbortLto => cargo.envs([
                ("CARGO_PROFILE_RELEASE_PANIC", "abort"),
                ("CARGO_PROFILE_RELEASE_LTO", "fat"),
                ("CARGO_PROFILE_RELEASE_OPT_LEVEL", "1"),
            ]),
            // This build is about the recorder. Optimising the analysis again takes most of a minute.
            Self::Portable => {
                cargo.arg("--config=profile.release.package.pdbg-analysis.opt-level=0")
            }
            // With a target named, the flag does not reach the macros, which cannot be static.
            Self::Static => cargo.args(["--target", "host-tuple"]).envs([
                ("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+crt-static"),
                ("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0"),
            ]),
            #[cfg(target_os = "linux")]
            Self::Musl => cargo
                .args(["--target", "x86_64-unknown-linux-musl"])
                .env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0"),
            #[cfg(target_os = "linux")]
            Self::Windows => cargo
                .args(["--target", "x86_64-pc-windows-gnu"])
                .env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0"),
            _ => cargo,
        };
    }

    /// Builds one `--bin`, `--example` or `--package`, once. Builds share their dependencies, so the file is
    /// copied out before the next one replaces it. The caller has the turn.
    fn artifact(self, kind: &str, name: &str) -> PathBuf {
        static BUILT: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
        let copy = scratch().join(format!("{self:?}")).join(name);
        // An emulated machine has no compiler. `.ci/aarch64` puts them in place.
        if std::env::var_os("PREBUILT_FIXTURES").is_some() || BUILT.lock().unwrap().contains(&copy)
        {
            return copy;
        }
        let mut cargo = self.cargo();
        cargo
            .args(["build", "--profile", if self == Self::Debug { "dev" } else { "release" }])
            .args([kind, name, "--message-format=json-render-diagnostics"])
            .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures"))
            .env("CARGO_TARGET_DIR", scratch().join("target"));
        self.configure(&mut cargo);
        let output = cargo.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let built = serde_json::Deserializer::from_slice(&output.stdout)
            .into_iter::<serde_json::Value>()
            .map(Result::unwrap)
            .filter(|message| message["reason"] == "compiler-artifact")
            .last()
            .unwrap();
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(built["filenames"][0].as_str().unwrap(), &copy).unwrap();
        BUILT.lock().unwrap().insert(copy.clone());
        copy
    }

    /// The path of a shared library, which is one of the fixtures' examples.
    #[cfg(target_os = "linux")]
    pub fn library(self, name: &str) -> PathBuf {
        let _turn = take_turn();
        self.artifact("--example", name)
    }

    /// A run of `program`'s `scenario`, with its JSON going to the file that `Run` reads.
    pub fn fixture(self, program: &str, scenario: &str) -> Fixture {
        self.prepare("--bin", program, scenario)
    }

    /// The same for a program that is one of the fixtures' examples.
    #[cfg(target_os = "linux")]
    pub fn example(self, program: &str, scenario: &str) -> Fixture {
        self.prepare("--example", program, scenario)
    }

    fn prepare(self, kind: &str, program: &str, scenario: &str) -> Fixture {
        let turn = take_turn();
        let directory = scratch().join("run");
        let _ = fs::remove_dir_all(&directory);
        fs::create_dir_all(&directory).unwrap();
        let mut command = match self {
            #[cfg(target_os = "linux")]
            Self::Preloaded => {
                let mut command = Command::new(Self::Disabled.artifact(kind, program));
                command.env("LD_PRELOAD", self.artifact("--package", "pdbg-preload"));
                command.env(pdbg_report::settings::RECORD_VARIABLE, &directory);
                command
            }
            #[cfg(target_os = "linux")]
            Self::Windows => {
                let mut command = Command::new("wine");
                command.arg(self.artifact(kind, program));
                command
            }
            _ => Command::new(self.artifact(kind, program)),
        };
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
        // A shell starts a background job with SIGINT ignored.
        #[cfg(target_os = "linux")]
        // SAFETY: the call is safe after a fork.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(&mut command, || {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            });
        }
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
                None => std::thread::sleep(Duration::from_millis(2)),
            }
        };
        let read = |name: &str| fs::read_to_string(self.directory.join(name));
        Run {
            status,
            stdout: read("stdout").unwrap(),
            stderr: read("stderr").unwrap(),
            json: read("report.json").or_else(|_| read(&format!("{}.json", child.id()))).ok(),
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

    /// The lines in which pdbg says that something is wrong.
    pub fn complaints(&self) -> Vec<&str> {
        self.stderr.lines().filter(|line| line.starts_with("pdbg: ")).collect()
    }

    pub fn has_text_report(&self) -> bool {
        self.stderr.lines().any(|line| line.starts_with("pdbg  "))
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

/// A run that must end and print exactly as that of the disabled build does, once `prepare` has
/// set both up. The plain run must not have failed one of its own assertions.
pub fn unchanged_with(
    build: Build,
    program: &str,
    scenario: &str,
    prepare: impl Fn(Fixture) -> Fixture,
) -> Run {
    let [plain, run] =
        [Build::Disabled, build].map(|build| prepare(build.fixture(program, scenario)).run());
    assert!(!plain.stdout.is_empty() && !plain.stderr.contains("assertion"), "{plain:#?}");
    assert_eq!(
        (run.status, &run.stdout),
        (plain.status, &plain.stdout),
        "{build:?} {scenario}: {}",
        run.stderr
    );
    run
}

/// The report of a run that is unchanged, and in which pdbg has nothing to complain of.
pub fn unchanged(build: Build, program: &str, scenario: &str) -> Report {
    let run = unchanged_with(build, program, scenario, |fixture| fixture);
    assert!(run.has_text_report() && run.complaints().is_empty(), "{scenario}: {}", run.stderr);
    run.report()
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
