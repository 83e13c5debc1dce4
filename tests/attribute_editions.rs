//! Runs the attribute's tests as a crate of each older edition, and with pdbg renamed.
//!
//! Editions differ in when temporaries drop and in what an `async` block captures.

use std::fs;
use std::path::Path;
use std::process::Command;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Tests a scratch package that has `source` as its one test, with pdbg switched as it is here.
fn test_package(name: &str, edition: &str, dependency: &str, source: &Path) {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR")).join("attribute-editions");
    let package = scratch.join(name);
    let features = if cfg!(feature = "enabled") { "'enabled'" } else { "" };
    let manifest = format!(
        "package = {{ name = '{name}', version = '0.0.0', edition = '{edition}' }}\n\
         test = [{{ name = '{name}', path = {source:?} }}]\n\
         features.enabled = []\n\
         features.default = [{features}]\n\
         [dependencies]\n\
         {dependency} = {{ package = 'pdbg', path = {ROOT:?}, features = [{features}] }}\n\
         async-trait = '0.1'\n\
         [workspace]\n"
    );
    fs::create_dir_all(&package).unwrap();
    fs::write(package.join("Cargo.toml"), manifest).unwrap();
    // The workspace's own versions are the ones known to be at hand offline.
    fs::copy(Path::new(ROOT).join("Cargo.lock"), package.join("Cargo.lock")).unwrap();

    let output = Command::new(env!("CARGO"))
        .args(["test", "--offline", "--quiet"])
        .env("CARGO_TARGET_DIR", scratch.join("target"))
        .current_dir(&package)
        .output()
        .unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{stdout}{stderr}");
    assert!(!stdout.contains(" 0 passed"), "{stdout}");
}

fn source(file: &str) -> std::path::PathBuf {
    Path::new(ROOT).join("tests/attribute").join(file)
}

#[test]
fn edition_2018() {
    test_package("edition_2018", "2018", "pdbg", &source("main.rs"));
}

#[test]
fn edition_2021() {
    test_package("edition_2021", "2021", "pdbg", &source("main.rs"));
}

#[test]
fn renamed_dependency() {
    test_package("renamed", "2024", "perf", &source("renamed.rs"));
}
