//! Copies a git revision to a scratch directory. The work tree, the index and the refs are only read.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;
use toml_span::Value;

use crate::failure::{Doing, Failure, Result};
use crate::program::{files_below, scratch_directory};

/// What a build depends on, and some projects keep out of git.
const OFTEN_IGNORED: [&str; 2] = ["Cargo.lock", ".cargo/config.toml"];

pub struct Checkout {
    /// The root of the user's work tree.
    original: PathBuf,
    copy: PathBuf,
    _scratch: TempDir,
}

fn git(directory: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(directory);
    git
}

fn answer(git: &mut Command, failure: &str) -> Result<String> {
    let output = git.output().doing("run git")?;
    if !output.status.success() {
        return Err(Failure::new(failure).with_evidence(&output.stderr));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches(['\r', '\n']).to_owned())
}

impl Checkout {
    /// `revision` of the repository that `workspace` is in.
    pub fn of(revision: &str, workspace: &Path) -> Result<Self> {
        let root = answer(
            git(workspace).args(["rev-parse", "--show-toplevel"]),
            "--base-rev needs a git repository.",
        )?;
        let commit = answer(
            git(workspace).args([
                "rev-parse",
                "--verify",
                "--quiet",
                "--end-of-options",
                &format!("{revision}^{{commit}}"),
            ]),
            &format!("git knows no revision `{revision}`. In a shallow clone, fetch it first."),
        )?;
        let scratch = scratch_directory()?;
        let original = fs::canonicalize(root).doing("find the work tree")?;
        let checkout = Self { original, copy: scratch.path().join("base"), _scratch: scratch };
        extract(
            &checkout.original,
            &commit,
            &checkout.copy,
            &checkout.copy.with_file_name("index"),
        )?;

        for manifest in files_below(&checkout.copy, &|file| file.ends_with("Cargo.toml"))? {
            checkout.anchor_paths(&manifest).doing(format_args!("adapt {}", manifest.display()))?;
        }
        for file in
            OFTEN_IGNORED.map(|name| workspace.join(name)).iter().filter(|file| file.is_file())
        {
            let is_tracked =
                !answer(git(workspace).arg("ls-files").arg(file), "git cannot list its files.")?
                    .is_empty();
            let twin = checkout.twin_of(file)?;
            if !is_tracked && !twin.exists() {
                let copied = fs::create_dir_all(twin.with_file_name(""))
                    .and_then(|()| fs::copy(file, &twin));
                copied.doing(format_args!("copy {}", file.display()))?;
            }
        }
        Ok(checkout)
    }

    /// The place in the copy of a path in the work tree.
    pub fn twin_of(&self, path: &Path) -> Result<PathBuf> {
        let real = fs::canonicalize(path).doing(format_args!("find {}", path.display()))?;
        let within = real.strip_prefix(&self.original);
        Ok(self.copy.join(
            within.map_err(|_| {
                Failure::new(format!("{} is outside the repository.", real.display()))
            })?,
        ))
    }

    /// Cargo's arguments for the settings above the work tree, which it would not find from the copy.
    pub fn outer_settings(&self) -> Vec<OsString> {
        let home = env::var_os("CARGO_HOME")
            .map(PathBuf::from)
            .or(env::home_dir().map(|home| home.join(".cargo")));
        let home = home.and_then(|home| fs::canonicalize(home).ok());
        let above = self.original.ancestors().skip(1).filter(|above| !self.copy.starts_with(above));
        let folders =
            above.map(|above| above.join(".cargo")).filter(|folder| Some(folder) != home.as_ref());
        let files: Vec<PathBuf> = folders
            .map(|folder| folder.join("config.toml"))
            .filter(|file| file.is_file())
            .collect();
        // The last wins, which should be the nearest.
        files.into_iter().rev().flat_map(|file| ["--config".into(), file.into()]).collect()
    }

    /// Makes absolute each `path = "../…"` that leaves the repository, as it would miss from the copy.
    fn anchor_paths(&self, manifest: &Path) -> std::io::Result<()> {
        // A test's fixture may be no manifest at all. If a real one is broken, cargo will say so.
        let Ok(text) = fs::read_to_string(manifest) else { return Ok(()) };
        let text = text.trim_start_matches('\u{feff}');
        let (Ok(document), Ok(within)) =
            (toml_span::parse(text), manifest.strip_prefix(&self.copy))
        else {
            return Ok(());
        };
        let folder = self.original.join(within).with_file_name("");
        let mut paths = Vec::new();
        find_paths(&document, &mut paths);
        paths.sort_by_key(|path| std::cmp::Reverse(path.span.start));

        let mut anchored = text.to_owned();
        for path in paths {
            let target = resolve(&folder.join(path.as_str().unwrap_or_default()));
            // The span is that of the text between the quotes.
            if !target.starts_with(&self.original) && path.span.start > 0 {
                anchored.replace_range(
                    path.span.start - 1..=path.span.end,
                    &serde_json::to_string(&target)?,
                );
            }
        }
        if anchored == text { Ok(()) } else { fs::write(manifest, anchored) }
    }
}

/// Writes out a commit's files through an index of our own, and then those of its submodules.
fn extract(repository: &Path, commit: &str, into: &Path, index: &Path) -> Result<()> {
    let failure = format!("git cannot check out {commit} of {}.", repository.display());
    fs::create_dir_all(into).doing("make a temporary directory")?;
    let _ = fs::remove_file(index);
    let in_copy = |arguments: &[&str]| {
        let mut git = git(repository);
        git.env("GIT_INDEX_FILE", index).arg("--work-tree").arg(into);
        answer(
            git.args(["-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"])
                .args(arguments),
            &failure,
        )
    };
    in_copy(&["read-tree", "--no-recurse-submodules", commit])?;
    in_copy(&["checkout-index", "--all"])?;
    for entry in in_copy(&["ls-files", "--stage", "-z"])?.split('\0') {
        let submodule = entry.strip_prefix("160000 ").and_then(|entry| entry.split_once(" 0\t"));
        if let Some((commit, path)) =
            submodule.filter(|(_, path)| repository.join(path).join(".git").exists())
        {
            extract(&repository.join(path), commit, &into.join(path), index)?;
        }
    }
    Ok(())
}

fn find_paths<'a>(table: &'a Value<'a>, found: &mut Vec<&'a Value<'a>>) {
    for (key, value) in table.as_table().into_iter().flatten() {
        found.extend(
            (key.name == "path" && value.as_str().is_some_and(|path| path.contains("..")))
                .then_some(value),
        );
        for inner in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            find_paths(inner, found);
        }
    }
}

/// Takes out each `..` without asking the file system, as cargo does.
fn resolve(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut resolved, part| {
        match part {
            Component::ParentDir => _ = resolved.pop(),
            _ => resolved.push(part),
        }
        resolved
    })
}
