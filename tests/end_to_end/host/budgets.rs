//! `PDBG_BUDGET` turns a success into 1 or 2, and changes no other ending.

use std::os::unix::process::ExitStatusExt;

use crate::harness::{Build, Fixture, Run};

const MET: &str = "[probe.'endings::work']\nmax_calls = 3";
const EXCEEDED: &str = "[probe.'endings::work']\nmax_calls = 2";
const MISSPELT: &str = "\n[probe.'endings::wrok']\nmax_calls = 3";

fn budgeted(fixture: Fixture, budget: &str) -> Run {
    std::fs::write(fixture.directory.join("pdbg.toml"), budget).unwrap();
    let mut fixture = fixture.env("PDBG_BUDGET", "pdbg.toml").env("PDBG_REPORT", "none");
    fixture.command.env_remove("PDBG_JSON");
    fixture.run()
}

#[test]
fn a_success_becomes_the_verdict() {
    for build in [Build::Enabled, Build::Portable, Build::Static] {
        for (budget, status, words) in [
            (MET, 0, ""),
            (EXCEEDED, 1, "pdbg.toml:2: probe `endings::work`"),
            (MISSPELT, 2, "pdbg.toml:2: the report has no probe"),
        ] {
            let run = budgeted(build.fixture("endings", "returns"), budget);
            assert_eq!((run.status.code(), &*run.stdout), (Some(status), "worked\n"), "{run:?}");
            assert!(
                run.stderr.contains(words) && run.stderr.is_empty() == (status == 0),
                "{run:?}"
            );
        }
    }
}

#[test]
#[cfg(target_env = "gnu")]
fn a_failure_is_kept() {
    for (scenario, code, signal) in [
        ("exits", Some(7), None),
        ("panics", Some(101), None),
        ("terminated", None, Some(libc::SIGTERM)),
    ] {
        let run = budgeted(Build::Enabled.fixture("endings", scenario), EXCEEDED);
        assert_eq!((run.status.code(), run.status.signal()), (code, signal), "{run:?}");
        assert!(run.stderr.contains("over max_calls = 2"), "{run:?}");
    }
}

#[test]
fn a_forked_child_keeps_its_status() {
    let plain = Build::Disabled.fixture("endings", "forks").run();
    // This back end cannot see a status, and would replace the child's 5.
    let run = budgeted(Build::Portable.fixture("endings", "forks"), EXCEEDED);
    assert_eq!((run.status.code(), run.stdout), (Some(1), plain.stdout));
}

#[test]
fn a_budget_that_is_not_checked_does_not_pass() {
    let off = budgeted(Build::Enabled.fixture("endings", "returns").env("PDBG", "off"), MET);
    let missing =
        Build::Enabled.fixture("endings", "returns").env("PDBG_BUDGET", "none.toml").run();
    for run in [off, missing] {
        assert_eq!(run.status.code(), Some(2), "{run:?}");
        assert!(matches!(run.complaints()[..], [line] if line.contains("PDBG_BUDGET")), "{run:?}");
    }
}

#[test]
fn counts_are_held_to_it_in_passive_mode_and_after_a_change_of_directory() {
    let passive =
        budgeted(Build::Enabled.fixture("endings", "returns").env("PDBG", "passive"), EXCEEDED);
    let moved =
        budgeted(Build::Enabled.fixture("ordinary", "changes_directory"), "run.max_wall = '1ns'");
    assert_eq!([passive, moved].map(|run| run.status.code()), [Some(1); 2]);
}
