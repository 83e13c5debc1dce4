//! Has cargo build a program with pdbg enabled, and say how it would have run it.
//!
//! Cargo is given this binary as its runner, so the program gets the environment that it always does.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use serde::Deserialize;

use crate::failure::{Doing, Failure, Result};
use crate::package::{Metadata, Route, value_of};
use crate::program::{Program, files_below, scratch_directory, without_settings};
use crate::signals;

/// The first argument of this binary when it is cargo's runner. The second is a directory.
const AS_RUNNER: &str = "--as-cargo-runner";
/// A profile of its own leaves `target/release` as it was, so that nobody ships an enabled build.
pub const PROFILE: &str = "pdbg";

/// A program that is yet to be built.
pub struct Build {
    /// Where cargo is run.
    directory: PathBuf,
    arguments: Vec<OsString>,
    program_arguments: Vec<OsString>,
    pub route: Route,
    pub metadata: Metadata,
}

fn cargo(directory: &Path) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    // A build script that links pdbg would otherwise report, and be held to the program's budget.
    without_settings(&mut cargo, "PDBG_");
    cargo.env("PDBG", "off").current_dir(directory).stdin(Stdio::null()).stderr(Stdio::inherit());
    cargo
}

/// Takes an option and its value out of `arguments`.
fn take(arguments: &mut Vec<OsString>, option: &str) -> Option<String> {
    let value = value_of(arguments, option)?.to_owned();
    let at = arguments
        .iter()
        .position(|word| word.to_string_lossy().split('=').next() == Some(option))?;
    arguments.drain(at..=at + usize::from(arguments[at] == option));
    Some(value)
}

impl Build {
    /// `words` are cargo's arguments, and after any `--`, the program's.
    pub fn plan(words: &[OsString]) -> Result<Self> {
        let mut halves = words.splitn(2, |word| word == "--").map(<[_]>::to_vec);
        let [arguments, program_arguments] = [(); 2].map(|()| halves.next().unwrap_or_default());
        Self::read(".".into(), arguments, program_arguments)
    }

    /// The same program in another copy of the source. `moved` gives each path's twin there.
    pub fn in_copy(
        &self,
        moved: impl Fn(&Path) -> Result<PathBuf>,
        settings: Vec<OsString>,
    ) -> Result<Self> {
        let mut arguments = self.arguments.clone();
        let directory = match take(&mut arguments, "--manifest-path") {
            Some(manifest) => moved(Path::new(&manifest))?.with_file_name(""),
            // The directory that we are in may be newer than the copy.
            None => moved(Path::new("."))?
                .ancestors()
                .find(|above| above.is_dir())
                .unwrap_or(&self.directory)
                .to_owned(),
        };
        // Cargo tells builds apart by their paths within the workspace, so these must not share.
        take(&mut arguments, "--target-dir");
        arguments.extend([
            "--target-dir".into(),
            self.metadata.target_directory.join("pdbg-base").into(),
        ]);
        arguments.extend(settings);
        Self::read(directory, arguments, self.program_arguments.clone())
    }

    fn read(
        directory: PathBuf,
        arguments: Vec<OsString>,
        program_arguments: Vec<OsString>,
    ) -> Result<Self> {
        let mut query = cargo(&directory);
        query.args(["metadata", "--format-version=1", "--no-deps"]);
        query.args(
            value_of(&arguments, "--manifest-path").map(|path| format!("--manifest-path={path}")),
        );
        let answer = query.output().doing(format_args!("run cargo in {}", directory.display()))?;
        if !answer.status.success() {
            return Err(Failure::new("cargo could not read the package."));
        }
        let mut metadata: Metadata =
            serde_json::from_slice(&answer.stdout).doing("read cargo's metadata")?;
        if let Some(chosen) = value_of(&arguments, "--target-dir") {
            metadata.target_directory = std::path::absolute(chosen).doing("find --target-dir")?;
        }
        Ok(Self {
            route: metadata.route(&arguments),
            metadata,
            directory,
            arguments,
            program_arguments,
        })
    }

    /// Builds it, with pdbg if `enabled`. `title` is what messages call it.
    pub fn build(&self, title: &str, enabled: bool) -> Result<Program> {
        let is_bench = value_of(&self.arguments, "--bench").is_some();
        let (switches, is_indirect) = match &self.route {
            Route::Direct(switches) if enabled => (&switches[..], false),
            Route::Indirect(switches) if enabled => (&switches[..], true),
            _ => (&[][..], false),
        };
        // `cargo run` takes only one package.
        let only_builds = is_indirect && !is_bench;
        let mut cargo = cargo(&self.directory);
        cargo.arg(if is_bench {
            "bench"
        } else if only_builds {
            "build"
        } else {
            "run"
        });

        let mut arguments = self.arguments.clone();
        arguments.retain(|word| word != "--release" && word != "-r");
        let parent = take(&mut arguments, "--profile").filter(|name| name != PROFILE);
        let parent = parent.as_deref().unwrap_or(if is_bench { "bench" } else { "release" });
        for setting in [&format!("inherits={parent:?}"), "debug='line-tables-only'", "strip=false"]
        {
            cargo.arg(format!("--config=profile.{PROFILE}.{setting}"));
        }
        cargo.args(["--profile", PROFILE]).args(switches).args(&arguments);

        let scratch = scratch_directory()?;
        let messages = scratch.path().join("messages");
        cargo.stdout(File::create(&messages).doing("write a temporary file")?);
        if only_builds {
            cargo.arg("--message-format=json-render-diagnostics");
        } else {
            cargo.args(self.runner(scratch.path())?).arg("--").args(&self.program_arguments);
        }
        let status = cargo.spawn().and_then(signals::wait).doing("run cargo")?;
        signals::check()?;
        if !status.success() {
            return Err(Failure::new(format!("cargo could not build {title}.")));
        }
        let programs =
            if only_builds { self.executables(&messages)? } else { noted(scratch.path())? };
        match &programs[..] {
            [program] => Ok(Program { title: title.to_owned(), ..program.clone() }),
            all => Err(Failure::new(format!(
                "cargo's arguments choose {} programs, and must choose one.",
                all.len()
            ))),
        }
    }

    /// The settings that make us the runner. One that is set for the target by name would win over
    /// one that is set by `cfg`, so both are given.
    fn runner(&self, directory: &Path) -> Result<Vec<String>> {
        let us = env::current_exe().doing("find cargo-pdbg")?;
        // A JSON array of strings is a TOML one too.
        let runner = serde_json::to_string(&[&us, Path::new(AS_RUNNER), directory])
            .doing("name cargo-pdbg to cargo")?;
        let version = cargo(&self.directory).arg("-vV").output().doing("run cargo")?;
        let version = String::from_utf8_lossy(&version.stdout);
        let host = version.lines().find_map(|line| line.strip_prefix("host: "));
        let targets =
            value_of(&self.arguments, "--target").or(host).into_iter().chain(["cfg(all())"]);
        Ok(targets.map(|target| format!("--config=target.{target:?}.runner={runner}")).collect())
    }

    fn executables(&self, messages: &Path) -> Result<Vec<Program>> {
        #[derive(Deserialize)]
        struct Artifact {
            executable: PathBuf,
            manifest_path: PathBuf,
        }
        let program = |Artifact { executable, mut manifest_path }| {
            manifest_path.pop();
            Program {
                title: String::new(),
                path: executable.into(),
                arguments: self.program_arguments.clone(),
                variables: vec![("CARGO_MANIFEST_DIR".into(), manifest_path.into())],
                directory: None,
            }
        };
        let messages = fs::read_to_string(messages).doing("read cargo's messages")?;
        Ok(messages
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .map(program)
            .collect())
    }
}

/// What [`act_as_runner`] has left in `directory`.
fn noted(directory: &Path) -> Result<Vec<Program>> {
    let notes = files_below(directory, &|file| file.extension().is_some_and(|end| end == "json"))?;
    let read = |note| Ok::<_, std::io::Error>(serde_json::from_slice(&fs::read(note)?)?);
    notes.iter().map(|note| read(note).doing("read how cargo runs the program")).collect()
}

/// If cargo has started us as its runner, notes what it wanted run.
pub fn act_as_runner() -> Option<Result<ExitCode>> {
    let mut words = env::args_os().skip(1);
    words.next().filter(|word| word == AS_RUNNER)?;
    let (notes, path) = (PathBuf::from(words.next()?), words.next()?);
    let note = || {
        let program = Program {
            title: String::new(),
            path: std::path::absolute(path)?.into(),
            arguments: words.collect(),
            variables: env::vars_os().filter(|(name, _)| name != "PDBG").collect(),
            directory: Some(env::current_dir()?.into()),
        };
        fs::write(notes.join(format!("{}.json", std::process::id())), serde_json::to_vec(&program)?)
    };
    Some(note().map(|()| ExitCode::SUCCESS).doing("note how cargo runs the program"))
}
