//! A runner in cargo's settings is set aside whatever its form, but for the variables that it sets.

use std::fs;
use std::process::Command;

use crate::harness::{Desk, Ended};
use crate::repository::{COMMIT, app, shell, sides};

fn repository() -> (Desk, String) {
    let desk = Desk::new();
    app(
        &desk,
        "repo",
        "",
        "[\"CARGO_PKG_NAME\", \"A\"].map(std::env::var).map(Result::unwrap_or_default).concat()",
    );
    shell(&desk, &format!("cd repo; {COMMIT}"));
    let host = shell(&desk, "rustc --print host-tuple").trim().to_owned();
    (desk, host)
}

#[test]
fn no_form_of_runner_gets_in_the_way() {
    let (desk, host) = repository();
    let variable = format!("CARGO_TARGET_{}_RUNNER", host.to_uppercase().replace('-', "_"));
    let compare = || desk.compare("repo", "");
    for (runner, logged) in [
        ("'env A=1'", "app1"),
        ("['env', 'A=1']", "app1"),
        ("'false'", "app"),
        ("['false']", "app"),
    ] {
        let by_name = format!("target.{host}.runner = {runner}");
        for (settings, logged) in [
            (format!("target.'cfg(all())'.runner = {runner}"), "app"),
            (format!("{by_name}\nbuild.target = '{host}'"), logged),
            (by_name, logged),
        ] {
            desk.write("repo/.cargo/config.toml", &settings);
            assert_eq!(sides(&desk, &mut compare()), [logged; 2], "{settings}");
        }
        assert_eq!(sides(&desk, compare().env(&variable, "env A=2")), ["app2"; 2], "{runner}");
    }
    desk.write("repo/.cargo/config.toml", "");
    assert_eq!(sides(&desk, compare().env(&variable, "false")), ["app"; 2]);
    for runner in ["'env A=3'", "['env', 'A=3']"] {
        let setting = format!("target.{host}.runner = {runner}");
        assert_eq!(sides(&desk, compare().args(["--config", &setting])), ["app3"; 2]);
    }
}

#[test]
fn a_runner_that_is_a_string_does_not_mind_a_space_in_our_path() {
    let (desk, host) = repository();
    desk.write("repo/.cargo/config.toml", format!("target.{host}.runner = 'env A=1'"));
    fs::create_dir(desk.path("my tools")).unwrap();
    fs::copy(env!("CARGO_BIN_EXE_cargo-pdbg"), desk.path("my tools/cargo-pdbg")).unwrap();
    desk.write("log", "");
    let mut scale = Command::new(desk.path("my tools/cargo-pdbg"));
    scale.args(["scale", "--threads=1,2", "--runs=1"]).current_dir(desk.path("repo"));
    scale.env("CARGO_TARGET_DIR", desk.path("target")).env("LOG", desk.path("log"));
    Ended::of(&mut scale).expect(0, &["from 1 to 2 threads"]);
    assert_eq!(fs::read_to_string(desk.path("log")).unwrap(), "app1\napp1\n");
}
