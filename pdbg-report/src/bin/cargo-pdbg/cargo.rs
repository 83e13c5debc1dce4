//! Has cargo build a program with pdbg enabled, and say how it would have run it.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::artifact::Artifact;
use crate::cargo_options::{refuse_stray_words, take, value_of, values_of};
use crate::failure::{Doing, Failure, Result};
use crate::package::{Metadata, Route};
use crate::program::{Program, scratch_directory, without_settings};
use crate::runner::Runner;
use crate::signals;

/// A profile of its own leaves `target/release` as it was, so that nobody ships an enabled build.
pub const PROFILE: &str = "pdbg";

/// Which cargo is run, and where.
#[derive(Clone)]
pub struct Cargo {
    pub path: OsString,
    pub directory: PathBuf,
    /// Set beside our own variables.
    pub variables: Vec<(&'static str, OsString)>,
}

impl Cargo {
    fn command(&self) -> Command {
        let mut cargo = Command::new(&self.path);
        // A build script that links pdbg would otherwise report, and be held to the program's budget.
        without_settings(&mut cargo, "PDBG_");
        cargo.env("PDBG", "off").envs(self.variables.iter().cloned()).current_dir(&self.directory);
        cargo.stdin(Stdio::null()).stderr(Stdio::inherit());
        cargo
    }

    fn host(&self) -> Result<Option<String>> {
        let version = self.command().arg("-vV").output().doing("run cargo")?;
        let version = String::from_utf8_lossy(&version.stdout);
        Ok(version.lines().find_map(|line| line.strip_prefix("host: ")).map(str::to_owned))
    }
}

/// A program that is yet to be built.
pub struct Build {
    pub cargo: Cargo,
    pub arguments: Vec<OsString>,
    pub program_arguments: Vec<OsString>,
    pub route: Route,
    pub metadata: Metadata,
}

/// A program, and all that cargo made or reused for it.
pub struct Built {
    pub program: Program,
    pub artifacts: Vec<Artifact>,
}

impl Built {
    /// The artifact that is the program.
    pub fn executable(&self) -> Option<&Artifact> {
        let program = fs::canonicalize(&self.program.path).ok()?;
        let is_program = |file: &PathBuf| fs::canonicalize(file).is_ok_and(|file| file == program);
        self.artifacts.iter().find(|artifact| artifact.executable.as_ref().is_some_and(is_program))
    }
}

impl Build {
    /// `words` are cargo's arguments, and after any `--`, the program's.
    pub fn plan(words: &[OsString]) -> Result<Self> {
        let mut halves = words.splitn(2, |word| word == "--").map(<[_]>::to_vec);
        let [arguments, program_arguments] = [(); 2].map(|()| halves.next().unwrap_or_default());
        refuse_stray_words(&arguments)?;
        let cargo = Cargo {
            path: env::var_os("CARGO").unwrap_or("cargo".into()),
            directory: env::current_dir().doing("find the current directory")?,
            variables: Vec::new(),
        };
        Self::new(cargo, arguments, program_arguments)
    }

    pub fn new(
        cargo: Cargo,
        arguments: Vec<OsString>,
        program_arguments: Vec<OsString>,
    ) -> Result<Self> {
        let mut query = cargo.command();
        query.args(["metadata", "--format-version=1", "--no-deps"]);
        for option in ["--manifest-path", "--config"] {
            query.args(values_of(&arguments, option).iter().map(|it| format!("{option}={it}")));
        }
        if let Some(chosen) = value_of(&arguments, "--target-dir") {
            // `cargo metadata` lacks that option.
            query.env("CARGO_TARGET_DIR", chosen);
        }
        let directory = cargo.directory.display();
        let answer = query.output().doing(format_args!("run cargo in {directory}"))?;
        if !answer.status.success() {
            return Err(Failure::new("cargo could not read the package."));
        }
        let metadata: Metadata =
            serde_json::from_slice(&answer.stdout).doing("read cargo's metadata")?;
        let route = metadata.route(&arguments);
        Ok(Self { cargo, arguments, program_arguments, route, metadata })
    }

    /// The directory in which cargo starts to look for the package.
    pub fn start_directory(&self) -> PathBuf {
        let manifest = value_of(&self.arguments, "--manifest-path").unwrap_or("Cargo.toml");
        self.cargo.directory.join(manifest).with_file_name("")
    }

    pub fn is_bench(&self) -> bool {
        value_of(&self.arguments, "--bench").is_some()
    }

    /// Builds it, with pdbg if `enabled`. `title` is what messages call it.
    pub fn build(&self, title: &str, enabled: bool) -> Result<Built> {
        let is_bench = self.is_bench();
        let (switches, is_indirect) = match &self.route {
            Route::Direct(switches) if enabled => (&switches[..], false),
            Route::Indirect(switches) if enabled => (&switches[..], true),
            _ => (&[][..], false),
        };
        // `cargo run` takes only one package.
        let only_builds = is_indirect && !is_bench;
        let mut cargo = self.cargo.command();
        cargo.arg(if is_bench {
            "bench"
        } else if only_builds {
            "build"
        } else {
            "run"
        });

        let mut arguments = self.arguments.clone();
        arguments.retain(|word| word != "--release" && word != "-r");
        if switches.iter().any(|switch| switch.starts_with("--manifest-path")) {
            take(&mut arguments, "--manifest-path");
        }
        let parent = take(&mut arguments, "--profile").filter(|name| name != PROFILE);
        let parent = parent.as_deref().unwrap_or(if is_bench { "bench" } else { "release" });
        for setting in [&format!("inherits={parent:?}"), "debug='line-tables-only'", "strip=false"]
        {
            cargo.arg(format!("--config=profile.{PROFILE}.{setting}"));
        }
        cargo.arg("--message-format=json-render-diagnostics");
        if take(&mut arguments, "--message-format").is_some_and(|format| format.contains("short")) {
            cargo.arg("--message-format=json-diagnostic-short");
        }
        cargo.args(["--profile", PROFILE]).args(switches).args(&arguments);

        let scratch = scratch_directory()?;
        let messages = scratch.path().join("messages");
        cargo.stdout(File::create(&messages).doing("write a temporary file")?);
        let mut runner = None;
        if !only_builds {
            let host = self.cargo.host()?;
            runner =
                Some(Runner::install(&mut cargo, &arguments, host.as_deref(), scratch.path())?);
            cargo.arg("--").args(&self.program_arguments);
        }
        let status = cargo.spawn().and_then(signals::wait).doing("run cargo")?;
        signals::check()?;
        if !status.success() {
            return Err(Failure::new(format!("cargo could not build {title}.")));
        }
        let messages = fs::read(messages).doing("read cargo's messages")?;
        let artifacts = Artifact::all_in(&String::from_utf8_lossy(&messages));
        let programs = match runner {
            Some(runner) => runner.noted()?,
            None => artifacts.iter().filter_map(|artifact| self.executable(artifact)).collect(),
        };
        match &programs[..] {
            [program] => Ok(Built {
                program: Program { title: title.to_owned(), ..program.clone() },
                artifacts,
            }),
            all => Err(Failure::new(format!(
                "cargo's arguments choose {} programs, and must choose one.",
                all.len()
            ))),
        }
    }

    fn executable(&self, artifact: &Artifact) -> Option<Program> {
        let package = artifact.package_directory();
        Some(Program {
            path: artifact.executable.clone()?.into(),
            arguments: self.program_arguments.clone(),
            variables: vec![("CARGO_MANIFEST_DIR".into(), package.into())],
            ..Program::default()
        })
    }
}
