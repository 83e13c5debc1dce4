//! What cargo says of each crate that it has compiled or reused.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Artifact {
    package_id: String,
    pub manifest_path: PathBuf,
    pub target: Target,
    filenames: Vec<PathBuf>,
    pub executable: Option<PathBuf>,
    /// It was reused.
    pub fresh: bool,
}

#[derive(Deserialize)]
pub struct Target {
    pub name: String,
}

impl Artifact {
    /// Those among cargo's JSON messages.
    pub fn all_in(messages: &str) -> Vec<Self> {
        messages.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// Whether it comes from a path, and not from a registry or git.
    pub fn is_local(&self) -> bool {
        self.package_id.contains("path+file:")
    }

    pub fn package_directory(&self) -> &Path {
        self.manifest_path.parent().unwrap_or(&self.manifest_path)
    }

    /// The files that went into it, by the dep-info beside it. A relative path starts at the workspace.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let beside = self.filenames.iter().flat_map(|file| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            [file.clone(), file.with_file_name(name.strip_prefix("lib").unwrap_or(&name))]
        });
        let texts = beside.filter_map(|file| fs::read_to_string(file.with_extension("d")).ok());
        texts.flat_map(|text| prerequisites(&text)).collect()
    }
}

/// The paths after the colon of a makefile's first rule.
fn prerequisites(rules: &str) -> Vec<PathBuf> {
    let first = rules.lines().next().and_then(|rule| rule.split_once(": "));
    let paths = first.unwrap_or_default().1.replace("\\ ", "\0");
    paths.split_whitespace().map(|path| path.replace('\0', " ").into()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_prerequisite_may_have_a_space() {
        let paths = super::prerequisites("/a\\ b/app: src/main.rs /a\\ b/c.txt\n\nsrc/main.rs:\n");
        assert_eq!(paths, ["src/main.rs", "/a b/c.txt"].map(std::path::PathBuf::from));
    }
}
